//! What the hardware needs for each part of a restore by itself.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use pgthaw_testkit::{Scratch, files_under};
use rustix::fs::OFlags;

/// The CPU seconds that zstd needs to decompress as much as `data` holds, judged by a sample of it.
pub fn zstd_seconds(data: &Path, size_bytes: u64) -> Result<f64> {
    const FRAME: usize = 128 << 10;
    let mut frames = Vec::new();
    for path in files_under(data.join("base")) {
        for frame in fs::read(path)?.as_chunks::<FRAME>().0.iter().step_by(16) {
            frames.push(zstd::bulk::compress(frame, 1)?);
        }
    }
    let (mut decompressor, mut out, began) = (
        zstd::bulk::Decompressor::new()?,
        vec![0; FRAME],
        Instant::now(),
    );
    for frame in &frames {
        decompressor.decompress_to_buffer(frame, &mut out)?;
    }
    Ok(began.elapsed().as_secs_f64() * size_bytes as f64 / (frames.len() * FRAME) as f64)
}

/// One file, written in order past any cache and synced. The bytes are random, because some
/// virtual disks do not store zeros.
pub fn direct_write(parent: &Path, size_bytes: u64) -> Result<f64> {
    const BLOCK: usize = 8 << 20;
    const ALIGNMENT: usize = 4096;
    let mut memory = vec![0; BLOCK + ALIGNMENT];
    fastrand::fill(&mut memory);
    let block = &memory[memory.as_ptr().align_offset(ALIGNMENT)..][..BLOCK];

    let scratch = Scratch::under(parent);
    rustix::fs::sync();
    let started = Instant::now();
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .custom_flags(OFlags::DIRECT.bits().cast_signed())
        .open(scratch.join("file"))?;
    for offset in (0..size_bytes).step_by(BLOCK) {
        let length = (size_bytes - offset).min(BLOCK as u64) as usize;
        file.write_all(&block[..length.next_multiple_of(ALIGNMENT)])?;
    }
    file.sync_all()?;
    Ok(started.elapsed().as_secs_f64())
}
