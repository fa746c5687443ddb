//! Positions, segment names, paths and timeline histories.

use pgthaw_postgres::{DataPath, History, Lsn, SystemId, Timeline, WalSegmentSize};
use pgthaw_testkit::for_seeds;

use crate::support::jumble;

fn history(timeline: u32, content: &str) -> History {
    History::parse(Timeline(timeline), content.as_bytes()).unwrap()
}

#[test]
fn positions_read_and_print_as_in_postgresql() {
    assert_eq!(
        " 16/b374d848\n".parse::<Lsn>().unwrap(),
        Lsn(0x16_B374_D848)
    );
    assert_eq!(Lsn(0x16_0000_0848).to_string(), "16/848");
    for bad in ["", "16", "/1", "1/", "+1/2", "1/123456789", "1/2/3"] {
        assert!(bad.parse::<Lsn>().is_err(), "{bad}");
    }
}

#[test]
fn segment_names_round_trip_at_every_size() {
    let usual: WalSegmentSize = "16MB".parse().unwrap();
    assert_eq!(
        usual.file_name(Timeline(2), Lsn(0x16_B374_D848)),
        "0000000200000016000000B3"
    );
    for bad in [
        "000000020000001600000100",
        "0000000200000016000000B3.partial",
        "00000002.history",
    ] {
        assert_eq!(usual.parse_file_name(bad), None);
    }
    for bad in [0, 1 << 19, 3 << 20, 1 << 31] {
        assert!(WalSegmentSize::new(bad).is_err());
    }
    for_seeds(500, |rng| {
        let size = WalSegmentSize::new(1 << rng.u32(20..=30)).unwrap();
        let (timeline, lsn) = (Timeline(rng.u32(1..)), Lsn(rng.u64(..)));
        let parsed = size.parse_file_name(&size.file_name(timeline, lsn));
        assert_eq!(parsed, Some((timeline, size.segment_start(lsn))));
    });
}

#[test]
fn values_survive_both_kinds_of_serialisation() {
    type All = (Lsn, SystemId, WalSegmentSize, DataPath, DataPath, History);
    let values: All = (
        Lsn(1 << 32 | 40),
        SystemId(u64::MAX),
        WalSegmentSize::default(),
        DataPath::new("base/1/\"é\"").unwrap(),
        DataPath::new(b"log/\xFF").unwrap(),
        history(2, "1\t0/30\tno recovery target specified\n"),
    );
    let json = serde_json::to_string(&values).unwrap();
    assert!(
        json.starts_with(r#"["1/28","18446744073709551615",16777216,"base/1/"#),
        "{json}"
    );
    assert_eq!(serde_json::from_str::<All>(&json).unwrap(), values);
    let binary = postcard::to_vec(&values).unwrap();
    assert_eq!(postcard::from_bytes::<All>(&binary).unwrap(), values);
}

#[test]
fn a_path_cannot_leave_the_data_directory_even_when_deserialised() {
    for bad in [
        "",
        "/etc",
        "..",
        "a/../b",
        "./a",
        "a//b",
        "a/",
        "a\0b",
        &"a".repeat(1025),
    ] {
        assert!(DataPath::new(bad).is_err(), "{bad}");
        assert!(serde_json::from_value::<DataPath>(bad.into()).is_err());
        assert!(postcard::from_bytes::<DataPath>(&postcard::to_vec(bad).unwrap()).is_err());
    }
}

#[test]
fn a_history_tells_two_timelines_of_one_number_apart() {
    let first = history(1, "");
    let (ours, theirs) = (history(2, "1\t0/100\tx\n"), history(2, "1\t0/200\tx\n"));
    let third = history(3, "1\t0/100\tx\n\n2\t0/300\tx\n");
    assert!(ours.contains(&first, Lsn(0x100)) && !ours.contains(&first, Lsn(0x101)));
    assert!(third.contains(&ours, Lsn(0x300)) && !third.contains(&ours, Lsn(0x301)));
    assert!(!third.contains(&theirs, Lsn(0x250)) && !first.contains(&ours, Lsn(0x250)));
    assert_eq!(third.file_name(), "00000003.history");
}

#[test]
fn histories_agree_with_a_model_that_labels_each_byte() {
    const LEN: usize = 40;
    for_seeds(200, |rng| {
        // Each branch: its history, where it began, and which branch wrote each byte.
        let mut branches = vec![(history(1, ""), 0, [0; LEN])];
        for id in 1..6 {
            let (parent, began, mut writers) = branches[rng.usize(..branches.len())].clone();
            let at = rng.usize(began.max(1)..LEN);
            writers[at..].fill(id);
            let inherited = str::from_utf8(parent.content()).unwrap();
            let content = format!(
                "{inherited}\n{}\t0/{at:X}\tbranch {id}\n",
                parent.timeline()
            );
            branches.push((
                history(parent.timeline().0 + rng.u32(1..3), &content),
                at,
                writers,
            ));
        }
        for (ours, _, our_writers) in &branches {
            let (theirs, _, their_writers) = &branches[rng.usize(..branches.len())];
            for at in 1..LEN {
                let same = our_writers[..at] == their_writers[..at];
                assert_eq!(ours.contains(theirs, Lsn(at as u64)), same);
                assert_eq!(
                    ours.timeline_at(Lsn(at as u64)),
                    branches[our_writers[at]].0.timeline()
                );
            }
        }
    });
}

#[test]
fn a_damaged_history_is_an_error() {
    for bad in ["1", "x 0/1", "1 1", "3\t0/1", "2\t0/1\n1\t0/2"] {
        assert!(
            History::parse(Timeline(3), bad.as_bytes()).is_err(),
            "{bad}"
        );
    }
    for_seeds(2000, |rng| {
        let text = jumble(rng, &["1", "2", "\t", "0/1", "\n", "#", "é", "/", "\0"], 10);
        if let Ok(parsed) = History::parse(Timeline(3), text.as_bytes()) {
            assert!(
                parsed
                    .ancestors()
                    .all(|(timeline, _)| timeline < Timeline(3))
            );
        }
    });
}
