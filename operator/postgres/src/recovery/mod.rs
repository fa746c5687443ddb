//! Readies a restored directory, so that a plain `pg_ctl start` recovers it safely.

mod config;
mod overrides;
mod settings;
mod syntax;

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use self::config::Config;
use self::overrides::Overrides;
pub use self::settings::{Settings, parse_buffers};
use self::syntax::Line;
use crate::control_file::ControlFile;
use crate::{DataPath, Dsn, Error, Limits, Lsn, Result, Timeline, files};

const MAIN_FILE: &str = "postgresql.conf";
const AUTO_FILE: &str = "postgresql.auto.conf";
/// Settings for this one recovery, which empties the file as it ends. Left in force, a target
/// would stop every standby that is later made from the copy.
const ONCE_FILE: &str = "pgthaw.recovery.conf";
const INCLUDE_ONCE: &[u8] = b"include_if_exists = 'pgthaw.recovery.conf'\n";
const STANDBY_SIGNAL: &str = "standby.signal";
const RECOVERY_SIGNAL: &str = "recovery.signal";
const FIRST_MAJOR_WITH_HBA_INCLUDES: u32 = 16;
const HEADING: &[u8] = b"# Set by pgthaw when it restored this directory.\n";

/// Stand-ins for the files that Debian and some images keep outside the data directory.
const STAND_INS: [(&str, &str, &str); 3] = [
    (
        MAIN_FILE,
        "# The backup had no postgresql.conf, so PostgreSQL's defaults apply.\n",
        "PostgreSQL's defaults apply, so the server listens on localhost only",
    ),
    (
        "pg_hba.conf",
        "# The backup had no pg_hba.conf. These rules admit this machine only.\n\
         local all         all              peer\n\
         local replication all              peer\n\
         host  all         all 127.0.0.1/32 scram-sha-256\n\
         host  all         all ::1/128      scram-sha-256\n",
        "the one supplied admits only this machine, by system user or password",
    ),
    (
        "pg_ident.conf",
        "# The backup had no pg_ident.conf.\n",
        "the one supplied maps no users",
    ),
];

/// How a restored directory is to start.
#[derive(Clone, Copy, Debug)]
pub struct RecoveryPlan<'a> {
    /// The major version the backup was taken from.
    pub major: u32,
    /// The primary to follow. Without one, the server opens read-write on a new timeline.
    pub standby: Option<&'a Dsn>,
    /// Pins `recovery_target_timeline`; otherwise recovery follows the latest.
    pub timeline: Option<Timeline>,
    /// Where the last record to replay starts. The server refuses to open if its WAL ends before it.
    pub last_record: Option<Lsn>,
    /// The highest that the source had after the backup.
    pub later_limits: Limits,
    /// Replay will make a tablespace inside `pg_tblspc`.
    pub makes_tablespace: bool,
    /// The content of `global/pg_control`, which is not on disk yet.
    pub control_file: &'a [u8],
}

/// What [`prepare_recovery`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prepared {
    pub neutralised: Vec<Neutralised>,
    /// Other things the user should know before starting the server.
    pub notes: Vec<String>,
    /// The files written or removed, for [`amend_manifest`](crate::amend_manifest).
    pub changed: Vec<DataPath>,
}

/// A setting that was dangerous in a copy. Its value is left out, as it may hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Neutralised {
    pub name: String,
    pub reason: String,
}

impl Prepared {
    fn neutralise(&mut self, name: &str, reason: &str) {
        if self.neutralised.iter().all(|done| done.name != name) {
            let (name, reason) = (name.into(), reason.into());
            self.neutralised.push(Neutralised { name, reason });
        }
    }

    fn write(&mut self, data_dir: &Path, file: DataPath, content: &[u8]) -> Result<()> {
        files::write_private(&data_dir.join(file.as_path()), content)?;
        self.changed.push(file);
        Ok(())
    }

    fn remove(&mut self, data_dir: &Path, name: &str) -> Result<bool> {
        let existed = files::remove(&data_dir.join(name))?;
        self.changed.extend(existed.then_some(DataPath::new(name)?));
        Ok(existed)
    }
}

/// Sets up recovery from the WAL in `pg_wal`, and cuts the copy's ties to the source. It blocks,
/// and syncs nothing: call it before the restore's final sync.
pub fn prepare_recovery(data_dir: &Path, plan: &RecoveryPlan) -> Result<Prepared> {
    let data_dir = &std::path::absolute(data_dir).map_err(Error::file("find", data_dir))?;
    let limits = ControlFile::parse(plan.control_file)?.limits();
    let mut report = Prepared::default();
    supply_missing_files(data_dir, &mut report)?;
    if data_dir.join(ONCE_FILE).exists() {
        report.write(data_dir, DataPath::new(ONCE_FILE)?, b"")?;
    }

    let mut config = Config::read(data_dir, &mut report)?;
    let mut overrides = Overrides::default();
    overrides.isolate(&config, &mut report);
    overrides.make_startable(&config, limits.covering(plan.later_limits), &mut report);
    if plan.makes_tablespace || has_in_place_tablespace(data_dir) {
        // Recovery panics on a plain directory in pg_tblspc otherwise.
        overrides.set("allow_in_place_tablespaces", "on");
    }
    overrides.recover(&config, plan, &mut report);
    if plan.major >= FIRST_MAJOR_WITH_HBA_INCLUDES {
        note_missing_rules(&config, &mut report)?;
    }

    let auto_file = DataPath::new(AUTO_FILE)?;
    let mut auto_content = with_overrides(&config.content(&auto_file)?, &overrides);
    if let Some(once) = Overrides::once(plan) {
        report.write(data_dir, DataPath::new(ONCE_FILE)?, once.lines().as_bytes())?;
        auto_content.extend(INCLUDE_ONCE);
    }
    config.edited.insert(auto_file, auto_content);
    for (file, content) in config.edited {
        report.write(data_dir, file, &content)?;
    }

    if report.remove(data_dir, STANDBY_SIGNAL)? && plan.standby.is_none() {
        report.neutralise(STANDBY_SIGNAL, "the copy would stay a standby");
    }
    // A page list of unknown age would fill the cache with the wrong pages.
    for name in [
        RECOVERY_SIGNAL,
        "autoprewarm.blocks",
        "autoprewarm.blocks.tmp",
    ] {
        report.remove(data_dir, name)?;
    }
    let signal = plan.standby.map_or(RECOVERY_SIGNAL, |_| STANDBY_SIGNAL);
    report.write(data_dir, DataPath::new(signal)?, b"")?;

    report.changed.sort();
    report.changed.dedup();
    Ok(report)
}

/// Overrides further settings of a prepared directory.
pub fn override_settings(data_dir: &Path, settings: &[(&str, &str)]) -> Result<()> {
    let path = data_dir.join(AUTO_FILE);
    let mut content = fs::read(&path).map_err(Error::file("read", &path))?;
    content.extend(
        settings
            .iter()
            .flat_map(|(name, value)| syntax::setting(name, value).into_bytes()),
    );
    files::write_private(&path, &content)
}

fn supply_missing_files(data_dir: &Path, report: &mut Prepared) -> Result<()> {
    for (name, content, effect) in STAND_INS {
        if !data_dir.join(name).exists() {
            report.write(data_dir, DataPath::new(name)?, content.as_bytes())?;
            report
                .notes
                .push(format!("the backup has no {name}: {effect}"));
        }
    }
    if !data_dir.join(AUTO_FILE).exists() {
        report.write(data_dir, DataPath::new(AUTO_FILE)?, b"")?;
    }
    Ok(())
}

/// Such an include is left in force: the missing rules may be the ones that keep people out.
fn note_missing_rules(config: &Config, report: &mut Prepared) -> Result<()> {
    let rules = config.content(&DataPath::new("pg_hba.conf")?)?;
    for (number, line) in (1..).zip(String::from_utf8_lossy(&rules).lines()) {
        let line = line.split('#').next().unwrap_or_default().trim();
        if let Some(("include" | "include_dir", target)) = line.split_once(char::is_whitespace)
            && !config.exists(Path::new(target.trim().trim_matches('"')))
        {
            report.notes.push(format!(
                "line {number} of pg_hba.conf includes rules that are not in the backup; the \
                 server will not start until you supply them or remove the line"
            ));
        }
    }
    Ok(())
}

fn has_in_place_tablespace(data_dir: &Path) -> bool {
    let entries = fs::read_dir(data_dir.join("pg_tblspc"))
        .into_iter()
        .flatten();
    entries
        .flatten()
        .any(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
}

/// `postgresql.auto.conf` with the overrides last, in place of the lines that set the same names.
fn with_overrides(content: &[u8], overrides: &Overrides) -> Vec<u8> {
    let is_replaced = |line: &[u8]| match Line::parse(line) {
        Line::Setting { name, .. } => overrides.contains(&name) || line == INCLUDE_ONCE,
        _ => line == HEADING,
    };
    let lines = content.split_inclusive(|&byte| byte == b'\n');
    let mut result: Vec<u8> = lines
        .filter(|line| !is_replaced(line))
        .flatten()
        .copied()
        .collect();
    if result.last().is_some_and(|&byte| byte != b'\n') {
        result.push(b'\n');
    }
    result.extend(HEADING);
    result.extend(overrides.lines().bytes());
    result
}
