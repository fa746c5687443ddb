//! `pgthaw prewarm` on a restored server.

use std::fs;

use pgthaw_testkit::{MAJORS, Postgres};

use crate::support::{PERMANENT, number, pgthaw, text};
use crate::warmth::{assert_holds, buffered, buffered_where, heat, prewarm, warm_site};

#[test]
fn every_version_is_warmed_once_in_all_databases_and_nothing_is_left() {
    for major in MAJORS {
        let site = warm_site(Postgres::builder().major(major));
        let hot = buffered(&site.source);
        let copy = Postgres::start_restored(site.restored(site.take().id()));
        assert!(buffered(&copy).is_empty());
        let objects = "SELECT (SELECT count(*) FROM pg_proc), (SELECT count(*) FROM pg_namespace),
                              (SELECT count(*) FROM pg_extension)";
        let before = copy.sql_in("other's", objects);

        prewarm(&copy).succeeds();
        assert_holds(&copy, &hot);
        assert_eq!(copy.sql_in("other's", objects), before);
        assert!(prewarm(&copy).succeeds().stdout.contains("no hot set"));

        let standby = site.scratch.join("standby");
        site.restore(&standby)
            .option("--standby", site.source.dsn())
            .succeeds();
        let standby = Postgres::start_restored(standby);
        prewarm(&standby).succeeds();
        assert_holds(&standby, &hot);
    }
}

#[test]
fn relations_that_were_dropped_rewritten_or_shortened_are_skipped_and_counted() {
    let site = warm_site(Postgres::builder());
    let place = site.scratch.directory("tablespace");
    site.source.sql(&format!(
        "CREATE TABLESPACE far LOCATION '{}'; ALTER TABLE hot SET TABLESPACE far",
        text(&place)
    ));
    heat(&site.source);
    let untouched = buffered_where(&site.source, "relfilenode = pg_relation_filenode('hot')");
    let mut copy = Postgres::start_restored(site.restored(site.take().id()));
    copy.sql("DROP TABLE mild");
    copy.sql_in(
        "other's",
        "VACUUM FULL hot; DELETE FROM mild WHERE id > 1500; VACUUM mild",
    );
    copy.restart();

    let result = prewarm(&copy).json();
    assert!(
        (830..1300).contains(&number(&result, "skippedPages")),
        "{result}"
    );
    assert_eq!(
        number(&result, "skippedPages") + number(&result, "loadedPages"),
        number(&result, "listedPages")
    );
    assert_holds(&copy, &untouched);
}

#[test]
fn a_trigger_against_ddl_does_not_keep_a_database_cold() {
    let site = warm_site(Postgres::builder());
    site.source.sql(
        "CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'frozen'; END$$;
         CREATE EVENT TRIGGER refuse ON ddl_command_start EXECUTE FUNCTION refuse()",
    );
    let hot = buffered(&site.source);
    let copy = Postgres::start_restored(site.restored(site.take().id()));
    prewarm(&copy).succeeds();
    assert_holds(&copy, &hot);
}

#[test]
fn smaller_buffers_get_the_hottest_pages() {
    let site = warm_site(Postgres::builder());
    let hottest = buffered_where(&site.source, "usagecount = 5");
    site.take();
    for standby in [false, true] {
        let data = site.scratch.join(standby.to_string());
        if standby {
            site.restore(&data)
                .option("--standby", site.source.dsn())
                .succeeds();
            let place = pgthaw()
                .arg("prewarm")
                .option("--data-dir", &data)
                .arg("--before-start");
            place.option("--shared-buffers", "11MB").succeeds();
        } else {
            site.restore(&data).succeeds();
        }
        let copy = Postgres::try_start_restored(&data, &["shared_buffers=11MB"]).unwrap();
        assert!(number(&prewarm(&copy).json(), "trimmedPages") > 300);
        assert_holds(&copy, &hottest);
    }
}

#[test]
fn a_damaged_list_or_a_standby_without_a_route_is_explained() {
    let site = warm_site(Postgres::builder());
    site.take();
    let data = site.scratch.join("data");
    site.restore(&data)
        .option("--standby", site.source.dsn())
        .succeeds();
    let copy = Postgres::try_start_restored(&data, &["shared_preload_libraries="]).unwrap();
    prewarm(&copy)
        .run()
        .expect_code(PERMANENT)
        .says("shared_preload_libraries");

    let at_the_primary = pgthaw()
        .arg("prewarm")
        .option("--data-dir", &data)
        .option("--server", site.source.dsn());
    at_the_primary
        .run()
        .expect_code(PERMANENT)
        .says("does not run on");

    fs::remove_file(data.join("autoprewarm.blocks")).unwrap();
    let list = fs::read(data.join("pgthaw.hotset")).unwrap();
    fs::write(data.join("pgthaw.hotset"), &list[..list.len() / 2]).unwrap();
    prewarm(&copy).run().expect_code(PERMANENT).says("damaged");
    assert_eq!(copy.sql("SELECT count(*) FROM hot"), "3000");
}
