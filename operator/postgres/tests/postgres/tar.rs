//! Archives, cut up and damaged at random.

use bytes::Bytes;
use fastrand::Rng;
use pgthaw_postgres::{BackupEvent, DataPath, Error, TarReader};
use pgthaw_testkit::for_seeds;

use crate::support::chunks;

/// A path, with a file's content or none for a directory.
type Entries = Vec<(String, Option<Vec<u8>>)>;

fn header(name: &str, kind: u8, size: u64, base_256: bool) -> Vec<u8> {
    let mut block = vec![0; 512];
    block[..name.len()].copy_from_slice(name.as_bytes());
    if base_256 {
        block[124] = 0x80;
        block[128..136].copy_from_slice(&size.to_be_bytes());
    } else {
        block[124..136].copy_from_slice(format!("{size:011o} ").as_bytes());
    }
    block[156] = kind;
    block[148..156].fill(b' ');
    let sum: u32 = block.iter().copied().map(u32::from).sum();
    block[148..155].copy_from_slice(format!("{sum:07o}").as_bytes());
    block
}

fn random_archive(rng: &mut Rng) -> (Vec<u8>, Entries) {
    let (mut archive, mut entries) = (Vec::new(), Entries::new());
    for index in 0..rng.usize(1..10) {
        let name = format!("base/{index}");
        match rng.u8(0..4) {
            0 => archive.extend(header(&format!("{name}/"), b'2', 0, false)),
            1 => {
                archive.extend(header(&format!("./{name}/"), b'5', 0, false));
                entries.push((name, None));
            }
            _ => {
                let mut content = vec![0; rng.choice([0, 1, 511, 512, 513, 8192]).unwrap()];
                rng.fill(&mut content);
                archive.extend(header(&name, b'0', content.len() as u64, rng.bool()));
                archive.extend(&content);
                archive.resize(archive.len().next_multiple_of(512), 0);
                entries.push((name, Some(content)));
            }
        }
    }
    (archive, entries)
}

fn read(pieces: Vec<&[u8]>) -> Result<Entries, Error> {
    let mut reader = TarReader::new(None);
    let (mut entries, mut open) = (Entries::new(), None);
    for piece in pieces {
        let mut piece = Bytes::copy_from_slice(piece);
        while let Some(event) = reader.next_event(&mut piece)? {
            match event {
                BackupEvent::Directory(path) => entries.push((path.to_string(), None)),
                BackupEvent::File { path, .. } => open = Some((path.to_string(), Vec::new())),
                BackupEvent::Data(bytes) => open.as_mut().unwrap().1.extend_from_slice(&bytes),
                _ => entries.extend(open.take().map(|(path, content)| (path, Some(content)))),
            }
        }
    }
    reader.finish().map(|()| entries)
}

#[test]
fn entries_are_the_same_however_the_archive_is_cut() {
    for_seeds(300, |rng| {
        let (mut archive, entries) = random_archive(rng);
        archive.resize(archive.len() + 1024 * rng.usize(0..2), 0);
        assert_eq!(read(chunks(rng, &archive)).unwrap(), entries);
    });
}

#[test]
fn a_short_archive_or_a_damaged_header_is_an_error() {
    for_seeds(300, |rng| {
        let (mut archive, _) = random_archive(rng);
        let cut = rng.usize(..archive.len()) | 1;
        assert!(read(chunks(rng, &archive[..cut])).is_err());
        archive[rng.usize(..148)] ^= rng.u8(1..);
        assert!(read(chunks(rng, &archive)).is_err());
        rng.fill(&mut archive);
        assert!(read(chunks(rng, &archive)).is_err());
    });
}

#[test]
fn names_that_lead_outside_and_hard_links_are_refused() {
    for (name, kind) in [
        ("/etc/passwd", b'0'),
        ("base/../../x", b'0'),
        ("../", b'5'),
        ("x", b'1'),
    ] {
        assert!(read(vec![&header(name, kind, 0, false)]).is_err(), "{name}");
    }
}

#[test]
fn a_huge_file_of_a_tablespace_has_its_full_path_and_length() {
    let mut reader = TarReader::new(Some(DataPath::new("pg_tblspc/7").unwrap()));
    let event = reader.next_event(&mut header("big", b'0', 1 << 40, true).into());
    let (path, len) = (DataPath::new("pg_tblspc/7/big").unwrap(), Some(1 << 40));
    let Some(BackupEvent::File {
        path: found,
        len: found_len,
        ..
    }) = event.unwrap()
    else {
        panic!("no file");
    };
    assert_eq!((found, found_len), (path, len));
}
