//! `autoprewarm.blocks`, the list that `pg_prewarm` loads when a server starts.

use std::io::{self, BufRead, Read, Write};

use itertools::Itertools;

use crate::{HotSet, Page, Relation};

/// The server keeps the list in shared memory, at this size for each page.
const ENTRY_BYTES: u64 = 20;
/// `write` may shorten a list by this many pages.
pub(crate) const MOST_LEFT_OUT: u64 = 2;
/// Above five numbers of ten digits.
const MAX_LINE_BYTES: u64 = 80;

/// The number of pages that the first line announces.
pub(crate) fn count(line: &str) -> Option<u64> {
    line.trim_end()
        .strip_prefix("<<")?
        .strip_suffix(">>")?
        .parse()
        .ok()
}

/// The pages of a list, then `None` if it is damaged. It has no usage counts, so each gets 1.
pub(crate) fn read(mut text: impl BufRead) -> impl Iterator<Item = Option<Page>> {
    let mut next_line = move || {
        let mut line = String::new();
        text.by_ref()
            .take(MAX_LINE_BYTES)
            .read_line(&mut line)
            .ok()?;
        line.ends_with('\n').then_some(line)
    };
    let announced = next_line().and_then(|line| count(&line));
    (0..announced.unwrap_or(1)).map(move |_| {
        let line = announced.and(next_line())?;
        let fields: [&str; 5] = line.trim_end().split(',').collect_array()?;
        let numbers = fields.iter().map_while(|field| field.parse().ok());
        Some(Page::new(numbers.collect_array()?, 1))
    })
}

/// How many of `wanted` pages to list.
pub(crate) fn limit(wanted: u64) -> u64 {
    // A container's /dev/shm is small, and a list that does not fit is not loaded at all.
    let room = rustix::fs::statvfs("/dev/shm").map(|shm| shm.f_blocks.saturating_mul(shm.f_frsize));
    wanted.min(room.ok().filter(|room| *room > 0).unwrap_or(u64::MAX) / 4 * 3 / ENTRY_BYTES)
}

pub(crate) fn write(list: &HotSet, limit: u64, mut out: impl Write) -> io::Result<u64> {
    let mut pages = list.hottest(limit).count() as u64;
    // Before 18.6 the server reads one entry past the list, and crashes if no memory is there.
    while pages > 0 && (pages * ENTRY_BYTES - 1) % 4096 + ENTRY_BYTES >= 4096 {
        pages -= 1;
    }
    writeln!(out, "<<{pages}>>")?;
    for Page {
        relation, block, ..
    } in list.hottest(limit).take(pages as usize)
    {
        let Relation {
            database,
            tablespace,
            filenode,
            fork,
        } = relation;
        writeln!(out, "{database},{tablespace},{filenode},{fork},{block}")?;
    }
    out.flush()?;
    Ok(pages)
}
