//! The files of a data directory that pgthaw reads.

use std::fs;

use fastrand::Rng;
use pgthaw_hibernator::{DataDirectory, Encoder, Header, HotSet, Page, Relation};
use pgthaw_postgres::{
    DataPath, History, Lsn, RecoveryPlan, SystemId, Timeline, amend_manifest, prepare_recovery,
};
use pgthaw_testkit::{Scratch, mutate};

use crate::{forge::Forgery, fuzz};

fn mutated(random: &mut Rng, bytes: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut bytes = bytes.into();
    mutate(random, &mut bytes);
    bytes
}

#[test]
fn hot_sets() {
    const HEADER_BYTES: usize = 25;
    const TRAILER_BYTES: usize = 16;
    let mut encoder = Encoder::new(Header {
        system_id: SystemId(7),
        captured_at: jiff::Timestamp::UNIX_EPOCH,
        has_library: true,
    });
    for block in 0..20 {
        let relation = Relation {
            database: 5,
            tablespace: 1663,
            filenode: 16384 + block % 3,
            fork: 0,
        };
        encoder.push(Page {
            relation,
            block,
            usage: 2,
        });
    }
    let file = encoder.finish();
    let (block, trailer) = file[HEADER_BYTES + 4..]
        .split_last_chunk::<TRAILER_BYTES>()
        .unwrap();
    let (pages, scratch) = (zstd::decode_all(block).unwrap(), Scratch::new());
    fuzz(2000, |random| {
        let block = zstd::encode_all(&*mutated(random, &*pages), 1).unwrap();
        let len = (block.len() as u32).to_le_bytes();
        let mut file = [&file[..HEADER_BYTES], &len, &block, &trailer[..12]].concat();
        if random.bool() {
            mutate(random, &mut file);
        }
        file.extend(crc_fast::crc32_iscsi(&file).to_le_bytes());
        let set = HotSet::open(&scratch.file("set", file));
        set.is_ok_and(|set| set.hottest(10).count() <= 10)
    });
}

#[test]
fn lists_of_autoprewarm() {
    let scratch = Scratch::new();
    scratch.directory("global");
    scratch.file("global/pg_control", [7; 8]);
    fuzz(1000, |random| {
        let list = mutated(random, "<<2>>\n5,1663,16384,0,7\n0,1664,1262,0,0\n");
        scratch.file("autoprewarm.blocks", list);
        let _ = fs::remove_file(scratch.join("pgthaw.hotset"));
        let (path, max_age) = (scratch.path().to_owned(), pgthaw_hibernator::MAX_AGE);
        let list = DataDirectory { path, max_age }.fresh_list();
        list.is_ok_and(|list| list.hottest(10).count() <= 2)
    });
}

#[test]
fn timeline_histories() {
    const HISTORY: &str =
        "1\t0/3000158\tno recovery target specified\n\n2\t1/5000000\tbefore 2027\n";
    fuzz(2000, |random| {
        let history = History::parse(Timeline(3), &mutated(random, HISTORY));
        history.is_ok_and(|history| {
            let earlier = history.as_of(history.timeline_at(Lsn(0x400_0000)));
            history.shares_until(&earlier).is_some()
        })
    });
}

#[test]
fn settings_and_backup_manifests() {
    const SETTINGS: &str = "include_dir 'conf.d'\nshared_buffers = '16MB' # small\n\
        archive_command='cp \\'%p\\' a''b\\101'\ninclude 'postgresql.auto.conf'\nssl on\nmax_connections 5\n";
    let (forgery, scratch) = (Forgery::new(), Scratch::new());
    let data = scratch.join("data");
    forgery
        .command("restore --no-replay --to")
        .arg(&data)
        .succeeds();
    let read = |name| fs::read(data.join(name)).unwrap();
    let (control_file, manifest) = (read("global/pg_control"), read("backup_manifest"));
    let plan = RecoveryPlan {
        major: 17,
        standby: None,
        timeline: None,
        last_record: None,
        later_limits: Default::default(),
        makes_tablespace: false,
        control_file: &control_file,
    };
    fuzz(300, |random| {
        for name in ["postgresql.conf", "postgresql.auto.conf"] {
            fs::write(data.join(name), mutated(random, SETTINGS)).unwrap();
        }
        let manifest = match random.bool() {
            true => mutated(random, &*manifest),
            false => manifest.clone(),
        };
        fs::write(data.join("backup_manifest"), manifest).unwrap();
        let changed = [DataPath::new("postgresql.conf").unwrap()];
        prepare_recovery(&data, &plan).is_ok() & amend_manifest(&data, &changed).is_ok()
    });
}
