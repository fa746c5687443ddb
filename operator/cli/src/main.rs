//! The `pgthaw` command: parse, call, print.

mod arguments;
mod commands;
mod console;
mod failure;
mod report;

use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    console::{Console, Format},
    failure::Failure,
    report::Answer,
};

/// Backs PostgreSQL up to object storage, and brings it back fast.
#[derive(Parser)]
#[command(version, after_help = failure::EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// The form of the result, on stdout, and of progress, on stderr
    #[arg(long, short, global = true, value_enum, ignore_case = true, default_value_t = Format::Text, display_order = 100)]
    output: Format,

    /// Also write the result or the error to this file, as short JSON
    #[arg(long, global = true, value_name = "FILE", display_order = 101)]
    report: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Take a backup, storing only the pages that changed since the last one
    Backup(commands::backup::Args),
    /// Stream WAL into the repository until stopped, for restores to any time
    Archive(commands::archive::Args),
    /// Restore a backup, and the archived WAL after it, into a directory that `pg_ctl start` can start
    Restore(commands::restore::Args),
    /// Show the backups in a repository, and the times that can be restored to
    List(commands::list::Args),
    /// Read what the backups need, and name what is damaged
    Verify(commands::verify::Args),
    /// Restore a backup, start PostgreSQL on it, check it, and remove it
    Drill(commands::drill::Args),
    /// Make a backup restore like a fresh full one, inside the store
    Merge(commands::merge::Args),
    /// Remove backups by a policy, and reclaim what the others do not need
    Expire(commands::expire::Args),
    /// Keep a backup from any expiry
    Pin(commands::pin::Args),
    /// Let a pinned backup expire again
    Unpin(commands::pin::Args),
    /// Change the passphrase from PGTHAW_PASSPHRASE to PGTHAW_NEW_PASSPHRASE
    Passphrase(commands::passphrase::Args),
    /// Load the hot set into a started server's buffers
    Prewarm(commands::prewarm::Args),
    /// Run beside a server: warm it after each start, and save its hot set
    Sidecar(commands::sidecar::Args),
    /// Run the Kubernetes operator, as the chart does
    Operator(commands::operator::Args),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    async fn run(self, console: &Console) -> Result<Answer, Failure> {
        match self {
            Self::Backup(args) => args.run(console).await,
            Self::Archive(args) => args.run(console).await,
            Self::Restore(args) => args.run(console).await,
            Self::List(args) => args.run().await,
            Self::Verify(args) => args.run(console).await,
            Self::Drill(args) => args.run(console).await,
            Self::Merge(args) => args.run(console).await,
            Self::Expire(args) => args.run(console).await,
            Self::Pin(args) => args.run(true).await,
            Self::Unpin(args) => args.run(false).await,
            Self::Passphrase(args) => args.run().await,
            Self::Prewarm(args) => args.run(console).await,
            Self::Sidecar(args) => args.run().await,
            Self::Operator(args) => args.run().await,
            Self::Crds => commands::operator::crds(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "pgthaw", &mut script);
                let script = String::from_utf8_lossy(&script);
                Ok(Answer::new(script.to_string(), &script))
            }
        }
    }

    /// Whether it has something to finish when it is told to stop.
    fn handles_signals(&self) -> bool {
        match self {
            Self::Archive(args) => args.runs_until_stopped(),
            other => matches!(other, Self::Operator(_)),
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let cli = Cli::parse();
    let console = Console::start(cli.output);
    let stops_itself = cli.command.handles_signals();
    let outcome = tokio::select! {
        outcome = cli.command.run(&console) => outcome,
        failure = failure::interrupted(), if !stops_itself => Err(failure),
    };
    let outcome = outcome.and_then(|answer| {
        console.print(&answer)?;
        answer.failure.clone().map_or(Ok(answer), Err)
    });
    if let Some(path) = &cli.report
        && let Err(error) = report::write(path, &outcome)
    {
        tracing::warn!("cannot write the report to {}: {error}", path.display());
    }
    match outcome {
        Ok(_) => ExitCode::SUCCESS,
        Err(failure) => {
            console.complain(&failure);
            failure.exit_code()
        }
    }
}
