//! `pgthaw sidecar`

use std::{path::PathBuf, time::Duration};

use pgthaw_hibernator::sidecar::{self, Options};

use crate::{
    arguments::{ListArgs, duration},
    failure::Failure,
    report::Answer,
};

#[derive(clap::Args)]
pub struct Args {
    /// The server's data directory [default: PGDATA, or where the official image keeps it]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,

    /// A superuser. The address is always that in postmaster.pid [default: POSTGRES_USER and POSTGRES_PASSWORD]
    #[arg(
        long,
        value_name = "DSN",
        env = "PGTHAW_SERVER",
        hide_env_values = true
    )]
    server: Option<String>,

    /// Report ready after this long, warm or not. The server's own recovery does not count
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5m")]
    deadline: Duration,

    /// How often to save the hot set
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "1m")]
    interval: Duration,

    /// On a standby, also load the primary's hot set at each interval
    #[arg(long)]
    follow: bool,

    /// Serve /ready, /status and /metrics here
    #[arg(long, default_value_t = pgthaw_controller::SIDECAR_PORT)]
    port: u16,

    /// Create this file when ready, and be ready at once if it exists
    #[arg(long, value_name = "FILE")]
    ready_file: Option<PathBuf>,

    #[command(flatten)]
    list: ListArgs,
}

impl Args {
    pub async fn run(self) -> Result<Answer, Failure> {
        let options = Options {
            data_dir: self.data_dir,
            max_age: self.list.max_age,
            server: self.server,
            shared_buffers: self.list.shared_buffers,
            deadline: self.deadline,
            interval: self.interval,
            follow: self.follow,
            port: self.port,
            ready_file: self.ready_file,
            confined: pgthaw_engine::cgroup_memory_limit().is_some(),
        };
        if self.list.before_start {
            options.before_start();
            return Ok(Answer::new(String::new(), &()));
        }
        match sidecar::run(options).await {}
    }
}
