//! The manual: its reference is generated, its links lead somewhere, and its commands run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pgthaw_testkit::{Minio, Port, command, postgres_program, run, shell_blocks};

use crate::archiving::bounded;
use crate::support::{Site, pgthaw, shop, text, trade};

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Each with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let directories = [project(), project().join("docs")];
    let entries = directories.iter().flat_map(|it| fs::read_dir(it).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    let pages = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    pages.map(read).collect()
}

#[test]
fn the_reference_is_what_help_prints() {
    let mut page = "# Command reference\n\nGenerated from `--help` by `UPDATE_EXPECT=1 cargo test --workspace --test cli docs`.\n".to_owned();
    for (name, binary) in [
        ("pgthaw", env!("CARGO_BIN_EXE_pgthaw")),
        ("kubectl pgthaw", env!("CARGO_BIN_EXE_kubectl-pgthaw")),
    ] {
        let help = |subcommand: Option<&str>| {
            run(Command::new(binary).env_clear().args(subcommand).arg("-h"))
        };
        let overview = help(None);
        page += &format!("\n## {name}\n\n```text\n{overview}\n```\n");
        let lines = overview
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1);
        let lines = lines.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
        for subcommand in lines.filter(|word| !["", "help"].contains(word)) {
            let help = help(Some(subcommand));
            page += &format!("\n### {name} {subcommand}\n\n```text\n{help}\n```\n");
        }
    }
    expect_test::expect_file![project().join("docs/cli.md")].assert_eq(&page);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && it != '-', "")
    };
    for (page, content) in pages() {
        let links = content
            .split("](")
            .skip(1)
            .flat_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                file => page.with_file_name(file),
            };
            assert!(target.exists(), "{page:?}: {link}");
            if !fragment.is_empty() {
                let target = fs::read_to_string(target).unwrap();
                let mut headings = target.lines().filter(|line| line.starts_with('#'));
                assert!(
                    headings.any(|it| anchor(it) == fragment),
                    "{page:?}: {link}"
                );
            }
        }
    }
}

/// The blocks that use `kubectl` are run by the tests on a cluster.
#[test]
fn the_commands_run() {
    let pages = pages();
    let blocks = pages.iter().flat_map(|(_, page)| shell_blocks(page));
    let blocks = Vec::from_iter(blocks.filter(|it| it.contains(" --repo ")));
    assert!(blocks.len() > 5, "{blocks:?}");
    let minio = Minio::start();
    for (number, block) in blocks.into_iter().enumerate() {
        let mut site = Site::of(shop(bounded()));
        site.source.sql("CREATE ROLE backup LOGIN REPLICATION; CREATE EXTENSION pg_buffercache; GRANT pg_monitor TO backup");
        site.store = minio.store(&number.to_string());
        if block.contains("PGTHAW_PASSPHRASE=old") {
            site.store = site.store.with("PGTHAW_PASSPHRASE", "old");
        }
        site.take();
        let mut archiver = site.start_archiver(&site.source);
        trade(&site.source);
        let time = site.source.now();
        site.await_archived(&site.source, &mut archiver);
        archiver.terminate();

        let (port, postgres) = (
            Port::reserve(),
            postgres_program(site.source.major(), "postgres"),
        );
        let script = block
            .replace("s3://backups/shop", &site.store.url)
            .replace("/srv", text(site.scratch.path()))
            .replace(
                "host=db",
                &format!("host=127.0.0.1 port={}", site.source.port()),
            )
            .replace("5433", &port.to_string())
            .replace("2027-01-04T18:00:00Z", &format!("'{time}'"))
            .replace("/usr/lib/postgresql/17/bin/postgres", text(&postgres))
            .replace(
                "pgthaw archive",
                "timeout --preserve-status 2 pgthaw archive",
            );
        let binary = PathBuf::from(pgthaw().command().get_program());
        let path = [&binary, &postgres].map(|program| text(program.parent().unwrap()));
        let frame = "exec >log 2>&1; trap 'pg_ctl stop -D pgdata -m immediate || :' EXIT";
        let mut bash = command("bash");
        bash.args(["-ec", &format!("{frame}\n{script}")])
            .current_dir(site.scratch.path());
        bash.envs(&site.store.variables)
            .env("PGPORT", port.to_string());
        bash.env("PATH", format!("{}:/usr/bin:/bin", path.join(":")));
        let succeeded = bash.status().unwrap().success();
        let log = fs::read_to_string(site.scratch.join("log")).unwrap();
        assert!(succeeded, "{block}\n{log}");
    }
}
