//! `pgthaw drill`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use pgthaw_testkit::{MAJORS, Pgthaw, Postgres, postgres_program};

use crate::support::{PERMANENT, Site, shop};

fn drill(site: &Site, major: u32) -> Pgthaw {
    site.command("drill")
        .option("--to", site.scratch.join("drill"))
        .option("--postgres", postgres_program(major, "postgres"))
}

#[test]
fn a_drill_passes_on_every_major_and_leaves_nothing() {
    for major in MAJORS {
        let site = Site::of(shop(Postgres::builder().major(major)));
        site.source
            .sql("CREATE UNLOGGED TABLE cache (id int PRIMARY KEY)");
        if major >= 17 {
            site.source.sql(
                "CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql AS
                   $$BEGIN ASSERT current_setting('listen_addresses') <> '', 'it ran in the drill'; END$$;
                 CREATE EVENT TRIGGER audit ON login EXECUTE FUNCTION audit()",
            );
        }
        let standby = site.source.standby();
        let taken = site.take_from(if major % 2 == 0 {
            &standby
        } else {
            &site.source
        });
        let result = drill(&site, major)
            .option("--query", "SELECT count(*) = 20000 FROM orders;\r\n")
            .json();
        assert!(result["backup"] == taken.id() && result["relations"].as_u64() > Some(200));
        assert!(!site.scratch.join("drill").exists());
    }
}

#[test]
fn a_directory_that_cannot_be_removed_does_not_hide_the_verdict() {
    let site = Site::of(shop(Postgres::builder().major(17)));
    site.backup().succeeds();
    let data = site.scratch.directory("drill");
    let volume = data.parent().unwrap();
    let set_mode = |mode| fs::set_permissions(volume, Permissions::from_mode(mode)).unwrap();
    set_mode(0o500);
    let drill = drill(&site, 17);
    drill.succeeds().says("cannot remove");
    drill
        .option("--query", "SELECT false")
        .run()
        .expect_code(PERMANENT)
        .says("failed its drill");
    set_mode(0o700);
}

#[test]
fn the_sources_prepared_locks_time_limits_and_old_amcheck_do_not_fail_a_drill() {
    let site = Site::of(shop(
        Postgres::builder()
            .major(17)
            .setting("max_prepared_transactions", "1"),
    ));
    site.source.sql(
        "CREATE EXTENSION amcheck VERSION '1.2';
         BEGIN; LOCK orders; PREPARE TRANSACTION 'it''s open';
         ALTER SYSTEM SET idle_session_timeout = '200ms'; ALTER SYSTEM SET transaction_timeout = '500ms'",
    );
    site.backup().succeeds();
    drill(&site, 17)
        .option("--query", "SELECT pg_sleep(1)")
        .succeeds();
}

#[test]
fn a_drill_fails_on_a_corrupt_index_a_false_query_or_a_server_that_does_not_start() {
    let mut site = Site::of(shop(Postgres::builder().major(17).without_checksums()));
    site.take();
    let fails = |command: Pgthaw, cause: &str| _ = command.run().expect_code(PERMANENT).says(cause);
    for (query, cause) in [
        ("SELECT false", "false"),
        ("SELECT WHERE false", "no row"),
        ("DELETE FROM orders RETURNING 1", "read-only"),
        ("COPY (SELECT) TO PROGRAM 'true'", "permission denied"),
    ] {
        fails(drill(&site, 17).option("--query", query), cause);
    }
    fails(
        drill(&site, 17).option("--superuser", "nobody"),
        "right superuser",
    );
    fails(drill(&site, 16), "must be version 17");

    let index = site.source.relation_file("orders_pkey");
    site.source.stop();
    let mut pages = std::fs::read(&index).unwrap();
    pages.copy_within(8192..2 * 8192, 4 * 8192);
    std::fs::write(&index, pages).unwrap();
    site.source.restart();
    site.take();
    fails(drill(&site, 17), "orders_pkey");
}
