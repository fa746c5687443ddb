//! Stores the WAL that makes a backup consistent, while the backup runs.

use pgthaw_postgres::{
    DataPath, Effect, History, Lsn, Server, Timeline, WalEvent, WalScanner, WalSegmentSize,
    WalStream,
};
use pgthaw_repository::FileSetRef;
use tokio::sync::{oneshot, watch};

use crate::{Error, Ingest, Result};

/// Where a backup's WAL may stop.
#[derive(Debug, Clone, Copy)]
pub struct Stop {
    pub timeline: Timeline,
    pub lsn: Lsn,
}

pub struct StoredWal {
    pub files: FileSetRef,
    /// Of the timeline that it stopped on.
    pub history: History,
}

/// `stream` starts at the beginning of the segment that holds `start`, on the timeline of `history`.
pub async fn store(
    mut stream: WalStream,
    history: History,
    start: Lsn,
    server: &Server,
    mut stop_known: oneshot::Receiver<Stop>,
    received: watch::Sender<Lsn>,
    ingest: Ingest,
) -> Result<StoredWal> {
    let segment_size = server.wal_segment_size;
    let mut segments = Segments {
        ingest,
        size: segment_size,
        timeline: history.timeline(),
        next: segment_size.segment_start(start),
    };
    let mut histories = vec![history];
    let mut scanner = WalScanner::new(server.wal_geometry(), start);
    let mut tablespace_created = None;
    let mut stop: Option<Stop> = None;
    let stop = loop {
        if let Some(stop) =
            stop.filter(|stop| (segments.timeline, segments.next) >= (stop.timeline, stop.lsn))
        {
            break stop;
        }
        tokio::select! {
            Ok(known) = &mut stop_known, if stop.is_none() => stop = Some(known),
            event = stream.next() => match event? {
                WalEvent::Data { start, bytes, .. } => {
                    scanner.feed(start, &bytes, |record| {
                        if record.effect == Some(Effect::CreateTablespace) {
                            tablespace_created.get_or_insert(record.start);
                        }
                    })?;
                    segments.append(start, &bytes).await?;
                    received.send_replace(segments.next);
                }
                WalEvent::Switched { history, at } => {
                    scanner.switch_at(at);
                    segments.pad().await?;
                    (segments.timeline, segments.next) = (history.timeline(), segment_size.segment_start(at));
                    histories.push(history);
                }
                WalEvent::Keepalive { .. } => {}
            },
        }
    };
    // Frees the slot now, not after the uploads.
    drop(stream);
    if let Some(lsn) = tablespace_created.filter(|lsn| *lsn < stop.lsn) {
        return Err(Error::TablespaceCreated { lsn });
    }
    segments.pad().await?;
    histories.retain(|history| history.timeline() <= stop.timeline);
    for history in histories
        .iter()
        .filter(|history| !history.content().is_empty())
    {
        segments
            .ingest
            .file(in_pg_wal(&history.file_name())?, history.content())
            .await?;
    }
    let history = histories
        .pop()
        .filter(|history| history.timeline() == stop.timeline);
    Ok(StoredWal {
        history: history.ok_or_else(|| {
            Error::IncompleteBackup(format!("its WAL never was on timeline {}", stop.timeline))
        })?,
        files: segments.ingest.finish().await?,
    })
}

fn in_pg_wal(name: &str) -> Result<DataPath> {
    Ok(DataPath::new(format!("pg_wal/{name}"))?)
}

/// Cuts a stream of WAL into segment files.
struct Segments {
    ingest: Ingest,
    size: WalSegmentSize,
    timeline: Timeline,
    next: Lsn,
}

impl Segments {
    fn filled(&self) -> u64 {
        self.next.0 % self.size.bytes()
    }

    async fn append(&mut self, start: Lsn, mut bytes: &[u8]) -> Result<()> {
        if start != self.next {
            return Err(Error::IncompleteBackup(format!(
                "its WAL jumps from {} to {start}",
                self.next
            )));
        }
        while !bytes.is_empty() {
            if self.filled() == 0 {
                let path = in_pg_wal(&self.size.file_name(self.timeline, self.next))?;
                self.ingest.begin(path, Some(self.size.bytes())).await?;
            }
            let (now, later) = bytes.split_at(
                bytes
                    .len()
                    .min((self.size.bytes() - self.filled()) as usize),
            );
            self.ingest.write(now).await?;
            self.next.0 += now.len() as u64;
            if self.filled() == 0 {
                self.ingest.end();
            }
            bytes = later;
        }
        Ok(())
    }

    /// Recovery reads only whole segments. Zeros take no room in the store.
    async fn pad(&mut self) -> Result<()> {
        static ZEROS: [u8; 1 << 16] = [0; 1 << 16];
        while self.filled() != 0 {
            let missing = (self.size.bytes() - self.filled()) as usize;
            self.append(self.next, &ZEROS[..missing.min(ZEROS.len())])
                .await?;
        }
        Ok(())
    }
}
