//! `kubectl pgthaw`: the resources, without writing YAML.

mod follow;
mod status;

use std::{io::Write, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use kube::{
    Api, Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use pgthaw_api::{Backup, BackupSpec, Claim, Connection, Repository, Restore, RestoreSpec};

/// Backs PostgreSQL up and restores it, through pgthaw's operator.
#[derive(Parser)]
#[command(version, name = "kubectl-pgthaw")]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// The namespace [default: the context's]
    #[arg(long, short, global = true)]
    namespace: Option<String>,

    /// The context of the kubeconfig
    #[arg(long, global = true)]
    context: Option<String>,

    /// The kubeconfig [default: as for kubectl]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Show each Repository's health and its Backups
    Status {
        /// Only this Repository
        repository: Option<String>,
        /// Look in every namespace
        #[arg(long, short = 'A')]
        all_namespaces: bool,
    },
    /// Take a Backup now, and follow it
    Backup {
        repository: String,
        /// Store every page
        #[arg(long)]
        full: bool,
        /// Keep it from any expiry
        #[arg(long)]
        pin: bool,
    },
    /// Restore into a claim, and follow the Restore
    Restore(RestoreArgs),
    /// Follow a Restore that exists
    Follow { restore: String },
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct RestoreArgs {
    repository: String,
    /// The claim to fill, which is created if it is absent
    #[arg(long)]
    claim: String,
    /// The storage class of a new claim
    #[arg(long, value_name = "NAME")]
    storage_class: Option<String>,
    /// A backup's id [default: the newest, and the archived WAL after it]
    #[arg(long, value_name = "ID")]
    backup: Option<String>,
    /// Stop after the last transaction that committed by this time
    #[arg(long, value_name = "RFC3339", group = "target")]
    time: Option<String>,
    /// Stop at this position in the WAL
    #[arg(long, group = "target")]
    lsn: Option<String>,
    /// Stop at this restore point
    #[arg(long, group = "target")]
    name: Option<String>,
    /// Make a standby of the primary whose `uri` this Secret holds
    #[arg(long, value_name = "SECRET", group = "target")]
    standby: Option<String>,
}

impl From<RestoreArgs> for RestoreSpec {
    fn from(args: RestoreArgs) -> Self {
        Self {
            repository: args.repository,
            target: Some(Claim {
                claim_name: args.claim,
                storage_class_name: args.storage_class,
                ..Default::default()
            }),
            backup_id: args.backup,
            time: args.time,
            lsn: args.lsn,
            name: args.name,
            standby: args.standby.map(|secret_name| Connection {
                secret_name,
                tls: None,
            }),
            ..Default::default()
        }
    }
}

impl Cli {
    async fn connect(&self) -> Result<Client> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..Default::default()
        };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await?,
        };
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        Ok(config.try_into()?)
    }

    async fn run(self) -> Result<String> {
        if let Command::Completions { shell } = self.command {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Self::command(), "kubectl-pgthaw", &mut script);
            return Ok(String::from_utf8(script)?);
        }
        let client = self.connect().await?;
        // The operator would wait for a Repository whose name is mistyped.
        let require = async |name: &str| {
            let found = Api::<Repository>::default_namespaced(client.clone())
                .get_opt(name)
                .await?;
            found.with_context(|| {
                format!(
                    "there is no Repository {name} in {}",
                    client.default_namespace()
                )
            })
        };
        match self.command {
            Command::Status {
                repository,
                all_namespaces,
            } => status::render(&client, repository.as_deref(), all_namespaces).await,
            Command::Backup {
                repository,
                full,
                pin,
            } => {
                require(&repository).await?;
                let prefix = repository.clone();
                let spec = BackupSpec {
                    repository,
                    full,
                    pin,
                    ..Default::default()
                };
                follow::create(&client, &prefix, Backup::new("", spec)).await
            }
            Command::Restore(args) => {
                require(&args.repository).await?;
                follow::create(&client, &args.claim.clone(), Restore::new("", args.into())).await
            }
            Command::Follow { restore } => follow::to_its_end::<Restore>(&client, &restore).await,
            Command::Completions { .. } => unreachable!("it needs no cluster"),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match Cli::parse().run().await {
        Ok(text) => {
            let _ = writeln!(std::io::stdout(), "{text}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            match error.downcast_ref() {
                Some(kube::Error::Api(refusal)) => eprintln!("error: {}", refusal.message),
                _ => eprintln!("error: {error:#}"),
            }
            ExitCode::FAILURE
        }
    }
}
