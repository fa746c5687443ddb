//! The result goes to stdout. Logs and progress go to stderr, in the form that suits its reader.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use pgthaw_engine::Progress;
use serde_json::json;
use tracing_subscriber::EnvFilter;

use crate::{failure::Failure, report::Answer};

const BAR: &str =
    "{wide_bar} {binary_bytes} of {binary_total_bytes}, {binary_bytes_per_sec}, ETA {eta}";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub struct Console {
    format: Format,
    on_terminal: bool,
    bars: MultiProgress,
}

impl Console {
    pub fn start(format: Format) -> Self {
        let (on_terminal, bars) = (io::stderr().is_terminal(), MultiProgress::new());
        let filter = EnvFilter::try_from_env("PGTHAW_LOG")
            .unwrap_or_else(|_| EnvFilter::new("warn,pgthaw=info"));
        let above_bars = AboveBars(bars.clone());
        let logs = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_target(false);
        let logs = logs
            .with_ansi(on_terminal)
            .with_writer(move || above_bars.clone());
        match format {
            Format::Json => logs.json().flatten_event(true).init(),
            Format::Text if on_terminal => logs.without_time().init(),
            Format::Text => logs.init(),
        }
        Self {
            format,
            on_terminal,
            bars,
        }
    }

    /// Shows `progress` for as long as `work` runs.
    pub async fn following<T>(&self, progress: &Progress, work: impl Future<Output = T>) -> T {
        let bar = (self.format == Format::Text && self.on_terminal).then(|| {
            let style = ProgressStyle::with_template(BAR).expect("the template is valid");
            self.bars.add(ProgressBar::no_length().with_style(style))
        });
        let period = match (self.format, &bar) {
            (_, Some(_)) => Duration::from_millis(100),
            (Format::Json, _) => Duration::from_secs(1),
            (Format::Text, _) => Duration::from_secs(5),
        };
        let began = Instant::now();
        let show = async {
            loop {
                tokio::time::sleep(period).await;
                self.show(bar.as_ref(), progress, began.elapsed());
            }
        };
        let value = tokio::select! {
            value = work => value,
            never = show => never,
        };
        bar.iter().for_each(ProgressBar::finish_and_clear);
        value
    }

    fn show(&self, bar: Option<&ProgressBar>, progress: &Progress, elapsed: Duration) {
        let (done, total) = (progress.done(), progress.total());
        let rate = (done as f64 / elapsed.as_secs_f64()) as u64;
        if let Some(bar) = bar {
            total.into_iter().for_each(|total| bar.set_length(total));
            bar.set_position(done);
        } else if self.format == Format::Json {
            self.inform(
                "progress",
                &json!({"doneBytes": done, "totalBytes": total, "bytesPerSecond": rate}),
            );
        } else {
            let eta = total.and_then(|total| total.saturating_sub(done).checked_div(rate));
            let rest = total
                .zip(eta)
                .map(|(total, eta)| format!(" of {}, ETA {eta} s", ByteSize(total)));
            tracing::info!(
                "{}{}, {}/s",
                ByteSize(done),
                rest.unwrap_or_default(),
                ByteSize(rate)
            );
        }
    }

    /// A line on stderr for machines, which the operator reads from a pod's log.
    pub fn inform(&self, topic: &str, news: &impl serde::Serialize) {
        if self.format == Format::Json {
            let _ = io::stderr().write_all(format!("{}\n", json!({topic: news})).as_bytes());
        }
    }

    pub fn print(&self, answer: &Answer) -> Result<(), Failure> {
        let written = match self.format {
            Format::Text if answer.text.is_empty() => Ok(()),
            Format::Text => writeln!(io::stdout(), "{}", answer.text),
            Format::Json => writeln!(io::stdout(), "{:#}", answer.json),
        };
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::passing(
                "OutputFailed",
                format!("cannot print the result: {error}"),
            )),
            _ => Ok(()),
        }
    }

    pub fn complain(&self, failure: &Failure) {
        let _ = match self.format {
            Format::Text => writeln!(io::stderr(), "error: {}", failure.message),
            Format::Json => writeln!(io::stderr(), "{}", json!({"error": failure})),
        };
    }
}

/// Writes log lines without tearing a progress bar.
#[derive(Clone)]
struct AboveBars(MultiProgress);

impl Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| io::stderr().write(line))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
