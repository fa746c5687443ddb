//! One view of Repositories and their Backups.

use anyhow::{Result, ensure};
use comfy_table::{Table, presets};
use kube::{Api, Client, ResourceExt, api::ListParams};
use pgthaw_api::{Backup, Repository};

const SHOWN_BACKUPS: usize = 10;

pub async fn render(client: &Client, only: Option<&str>, all_namespaces: bool) -> Result<String> {
    let (repositories, backups): (Api<Repository>, Api<Backup>) = match all_namespaces {
        true => (Api::all(client.clone()), Api::all(client.clone())),
        false => (
            Api::default_namespaced(client.clone()),
            Api::default_namespaced(client.clone()),
        ),
    };
    let everything = ListParams::default();
    let (repositories, mut backups) =
        tokio::try_join!(repositories.list(&everything), backups.list(&everything))?;
    backups
        .items
        .sort_by_key(|backup| std::cmp::Reverse(backup.creation_timestamp()));
    let describe = |repository: &Repository| {
        let is_its = |backup: &&Backup| {
            backup.spec.repository == repository.name_any()
                && backup.metadata.namespace == repository.metadata.namespace
        };
        summary(repository) + &table(backups.iter().filter(is_its).take(SHOWN_BACKUPS))
    };
    let chosen = repositories
        .iter()
        .filter(|it| only.is_none_or(|name| it.name_any() == name));
    let sections = Vec::from_iter(chosen.map(describe));
    ensure!(
        !sections.is_empty(),
        "no Repository was found; try --all-namespaces"
    );
    Ok(sections.join("\n\n"))
}

fn summary(repository: &Repository) -> String {
    let status = repository.status.clone().unwrap_or_default();
    let condition = |type_| {
        let found = status.health.condition(type_)?;
        let mark = if found.status == "True" {
            ""
        } else {
            "NOT OK: "
        };
        Some(format!("{mark}{} ({})", found.reason, found.message))
    };
    let rows = [
        ("Health", condition("Ready")),
        (
            "Last backup",
            Some(status.last_backup.as_ref().map_or("none".into(), |it| {
                format!("{} at {:.0}", it.id, it.finished_at.0)
            })),
        ),
        (
            "Next backup",
            status.next_backup.as_ref().map(|it| it.at.0.to_string()),
        ),
        ("Stored", status.stored.clone()),
        ("WAL archive", condition("Archiving")),
        (
            "Archive lag",
            status
                .wal_archive
                .as_ref()
                .map(|it| format!("{} s at {:.0}", it.lag_seconds, it.at.0)),
        ),
        ("Last drill", condition("Drilled")),
    ];
    let title = format!(
        "{}/{}  {}",
        repository.namespace().unwrap_or_default(),
        repository.name_any(),
        repository.spec.url.trim()
    );
    let line = |(label, value): (&str, Option<String>)| Some(format!("\n  {label:<12} {}", value?));
    title + &String::from_iter(rows.into_iter().filter_map(line))
}

fn table<'a>(backups: impl Iterator<Item = &'a Backup>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(["BACKUP", "STATE", "ID", "SIZE", "STORED"]);
    for backup in backups {
        let status = backup.status.clone().unwrap_or_default();
        let reason = status
            .health
            .condition("Ready")
            .map(|ready| ready.reason.clone());
        let cells = [
            Some(backup.name_any()),
            reason,
            status.backup_id,
            status.size,
            status.stored,
        ];
        table.add_row(cells.map(|cell| cell.unwrap_or_else(|| "-".into())));
    }
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((2, 0)));
    if table.is_empty() {
        String::new()
    } else {
        format!("\n{}", table.trim_fmt())
    }
}
