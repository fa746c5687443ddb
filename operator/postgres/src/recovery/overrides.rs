//! Decides the settings that make a copy recover, and keep it away from production.

use std::path::Path;

use super::config::Config;
use super::{ONCE_FILE, Prepared, RecoveryPlan, syntax};
use crate::Limits;

/// Recovery on a new timeline needs a `restore_command`. All WAL is in `pg_wal`, so this one
/// always answers "no such file".
const NO_ARCHIVE: &str = "exit 1";

const ARCHIVES: &str = "the copy would write to the source's archive";
const PRUNES: &str = "the copy would run the source's command, which may prune its archive";
const STOPS: &str = "recovery would stop at an old target";
const SLOTS: &str = "it refers to replication slots that the copy does not have";

/// Settings that are dangerous when inherited, each with its harmless default.
const INHERITED: &[(&str, &str, &str)] = &[
    ("archive_mode", "off", ARCHIVES),
    ("archive_command", "", ARCHIVES),
    ("archive_library", "", ARCHIVES),
    ("archive_cleanup_command", "", PRUNES),
    ("recovery_end_command", "", PRUNES),
    (
        "restore_command",
        "",
        "the copy would replay the source's archive",
    ),
    (
        "primary_conninfo",
        "",
        "the copy would follow the source's primary",
    ),
    (
        "primary_slot_name",
        "",
        "the copy would take another replica's slot",
    ),
    (
        "promote_trigger_file",
        "",
        "the source's trigger file would promote the copy",
    ),
    ("recovery_target", "", STOPS),
    ("recovery_target_lsn", "", STOPS),
    ("recovery_target_name", "", STOPS),
    ("recovery_target_time", "", STOPS),
    ("recovery_target_xid", "", STOPS),
    ("recovery_min_apply_delay", "0", "recovery would be delayed"),
    (
        "synchronous_standby_names",
        "",
        "every commit would wait for standbys that the copy lacks",
    ),
    ("synchronized_standby_slots", "", SLOTS),
    ("sync_replication_slots", "off", SLOTS),
];

/// These reach production, so they are set even if the backup shows no need: the source may keep
/// its configuration elsewhere, and the copy be started with it. Every version knows them.
const ALWAYS: [(&str, &str); 8] = [
    ("archive_mode", "off"),
    ("archive_cleanup_command", ""),
    ("recovery_end_command", ""),
    ("restore_command", ""),
    ("primary_conninfo", ""),
    ("primary_slot_name", ""),
    ("synchronous_standby_names", ""),
    ("cron.launch_active_jobs", "off"),
];

/// Directories the server writes to, with their defaults.
const OUTPUT_DIRS: [(&str, &str); 2] = [
    ("log_directory", "log"),
    ("stats_temp_directory", "pg_stat_tmp"),
];

/// Files that a server with `ssl` on cannot start without, with their defaults.
const TLS_FILES: [(&str, Option<&str>); 5] = [
    ("ssl_cert_file", Some("server.crt")),
    ("ssl_key_file", Some("server.key")),
    ("ssl_ca_file", None),
    ("ssl_crl_file", None),
    ("ssl_dh_params_file", None),
];

/// Settings for `postgresql.auto.conf`, in the order they are to be written.
#[derive(Default)]
pub(super) struct Overrides(Vec<(&'static str, String)>);

impl Overrides {
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|(set, _)| *set == name)
    }

    pub fn set(&mut self, name: &'static str, value: impl ToString) {
        self.0.retain(|(set, _)| *set != name);
        self.0.push((name, value.to_string()));
    }

    pub fn lines(&self) -> String {
        let line = |(name, value): &(&str, String)| syntax::setting(name, value);
        self.0.iter().map(line).collect()
    }

    /// Those that hold only until recovery ends.
    pub fn once(plan: &RecoveryPlan) -> Option<Self> {
        let mut once = Self::default();
        if let Some(timeline) = plan.timeline {
            once.set("recovery_target_timeline", timeline);
        }
        if let Some(lsn) = plan.last_record {
            once.set("recovery_target_lsn", lsn);
            once.set("recovery_target_inclusive", true);
            once.set("recovery_target_action", "promote");
            // Clients would read old data meanwhile.
            once.set("hot_standby", "off");
        }
        let is_needed = !once.0.is_empty();
        // The image may have a shell and nothing else.
        once.set("recovery_end_command", format!(": > {ONCE_FILE}"));
        is_needed.then_some(once)
    }

    pub fn isolate(&mut self, config: &Config, report: &mut Prepared) {
        ALWAYS
            .into_iter()
            .for_each(|(name, safe)| self.set(name, safe));
        let mut neutralise = |name, safe: &str, reason| {
            self.set(name, safe);
            report.neutralise(name, reason);
        };
        for &(name, safe, reason) in INHERITED {
            let inherited = config.get(name).filter(|value| !same(value, safe));
            if inherited.is_some_and(|value| value != NO_ARCHIVE || name != "restore_command") {
                neutralise(name, safe, reason);
            }
        }
        for (name, default) in OUTPUT_DIRS {
            if config
                .path(name)
                .is_some_and(|path| config.inside(path).is_none())
            {
                neutralise(
                    name,
                    default,
                    "the copy would write into the source's directory",
                );
            }
        }
        // These two are dangerous by default.
        let is = |name, value| config.get(name).is_some_and(|found| same(&found, value));
        if !is("max_logical_replication_workers", "0") {
            let reason = "any subscriptions would consume changes meant for the source; reset it \
                          to use logical replication";
            neutralise("max_logical_replication_workers", "0", reason);
        }
        let libraries = config.get("shared_preload_libraries").unwrap_or_default();
        if libraries.contains("pg_cron") && !is("cron.launch_active_jobs", "off") {
            neutralise(
                "cron.launch_active_jobs",
                "off",
                "scheduled jobs would run twice",
            );
        }
        if !libraries.trim().is_empty() {
            let note = format!("the server needs these libraries to start: {libraries}");
            report.notes.push(note);
        }
    }

    /// Clears what would stop start-up. The source may have had other values on its command line.
    pub fn make_startable(&mut self, config: &Config, limits: Limits, report: &mut Prepared) {
        for ((name, default), at_source) in limits.each() {
            // A leading zero makes it octal: set such a value anew rather than guess.
            let decimal = |text: String| text.parse().ok().filter(|n: &u32| n.to_string() == text);
            if config.get(name).map_or(Some(default), decimal) < Some(at_source) {
                self.set(name, at_source);
                let note =
                    format!("{name} was raised to the source's {at_source}, as recovery needs");
                report.notes.push(note);
            }
        }
        if config
            .get("wal_level")
            .is_some_and(|level| same(&level, "minimal"))
        {
            self.set("wal_level", "replica");
            report
                .notes
                .push("wal_level was raised to replica, as the source ran with".into());
        }
        let is_missing = |&(name, default): &(&str, Option<&str>)| {
            let path = config.path(name).or(default.map(Path::new));
            path.is_some_and(|path| !config.exists(path))
        };
        if config.get("ssl").is_some_and(|ssl| !same(&ssl, "off"))
            && let Some((name, _)) = TLS_FILES.into_iter().find(is_missing)
        {
            self.set("ssl", "off");
            report.notes.push(format!(
                "ssl was turned off, since the file in {name} is missing; supply it and run \
                 `ALTER SYSTEM SET ssl = on`"
            ));
        }
    }

    pub fn recover(&mut self, config: &Config, plan: &RecoveryPlan, report: &mut Prepared) {
        match plan.standby {
            Some(primary) => self.set("primary_conninfo", primary.to_conninfo()),
            None => self.set("restore_command", NO_ARCHIVE),
        }
        let name = "recovery_target_timeline";
        if config
            .get(name)
            .is_some_and(|inherited| inherited != "latest")
        {
            self.set(name, "latest");
            report.neutralise(name, "recovery would keep to an old timeline");
        }
        // Start-up would otherwise sync every file, one at a time.
        if cfg!(target_os = "linux") {
            self.set("recovery_init_sync_method", "syncfs");
        }
    }
}

/// Whether `value` is a spelling of `plain`.
fn same(value: &str, plain: &str) -> bool {
    let value = value.to_ascii_lowercase();
    match plain {
        "off" => ["off", "of", "false", "f", "no", "n", "0"].contains(&value.as_str()),
        "0" => value.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == ' ') == "0",
        _ => value == plain,
    }
}
