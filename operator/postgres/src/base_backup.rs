//! `BASE_BACKUP` as one sequence of directories and files, the same on every major version.

use std::collections::{HashSet, VecDeque};

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};

use crate::connection::{Message, tag};
use crate::control_file::{self, ControlFile};
use crate::{
    BackupEnd, BackupEvent, Connection, DataPath, Error, Lsn, Replication, Result, Row, Server,
    ServerError, TarReader, Timeline, manifest,
};

/// The most warnings, and the most damaged files, that a backup remembers.
const MAX_REPORTED: usize = 100;
const DATA_CORRUPTED: &str = "XX001";
/// The longest target of a link in a tar archive.
const MAX_LINK_LEN: usize = 99;

#[derive(Clone, Debug, Default)]
pub struct BaseBackupOptions {
    pub label: String,
    /// Costs the server an extra walk of its directories.
    pub estimate_size: bool,
}

/// A tablespace that the source reaches through a link in `pg_tblspc`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tablespace {
    pub oid: u32,
    pub location: String,
}

/// A running base backup. Dropping it aborts it.
pub struct BaseBackup {
    connection: Connection,
    server: Server,
    start: (Lsn, Timeline),
    tablespaces: Vec<Tablespace>,
    estimated_bytes: Option<u64>,
    /// The roots of the archives yet to come; the data directory's is last, and `None`.
    archives: VecDeque<Option<DataPath>>,
    part: Part,
    unread: Bytes,
    queued: VecDeque<BackupEvent>,
    /// Directories given out ahead of a tablespace's files, which the last archive may repeat.
    announced: HashSet<DataPath>,
    last_file: Option<DataPath>,
    /// The start of `pg_control`, while that file is passing.
    control_file: Option<Vec<u8>>,
    control_file_checked: bool,
    end: Option<(Lsn, Timeline)>,
    suspect_files: Vec<String>,
    checksums_failed: bool,
    warnings: Vec<String>,
}

enum Part {
    Between,
    Archive(TarReader),
    Manifest,
    Closing,
    Finished,
}

impl Replication {
    /// Returns once the server has made its opening checkpoint. The backup holds no WAL: stream
    /// that over a second session.
    pub async fn base_backup(self, options: BaseBackupOptions) -> Result<BaseBackup> {
        let Self {
            mut connection,
            server,
        } = self;
        connection
            .send_query(&command(server.major, &options))
            .await?;
        let start = match &result_set(&mut connection).await?[..] {
            [row] => position(row)?,
            _ => return Err(Error::Protocol("a backup has no start position".into())),
        };
        let mut backup = BaseBackup {
            connection,
            server,
            start,
            tablespaces: Vec::new(),
            estimated_bytes: options.estimate_size.then_some(0),
            archives: VecDeque::new(),
            part: Part::Between,
            unread: Bytes::new(),
            queued: VecDeque::new(),
            announced: HashSet::new(),
            last_file: None,
            control_file: None,
            control_file_checked: false,
            end: None,
            suspect_files: Vec::new(),
            checksums_failed: false,
            warnings: Vec::new(),
        };
        for row in result_set(&mut backup.connection).await? {
            backup.expect_archive(&row)?;
        }
        Ok(backup)
    }
}

fn command(major: u32, options: &BaseBackupOptions) -> String {
    // The label becomes one line of `backup_label`.
    let label = options
        .label
        .replace(char::is_control, " ")
        .replace('\'', "''");
    let label = format!("LABEL '{label}'");
    let mut words = vec![
        label.as_str(),
        "MANIFEST 'yes'",
        "MANIFEST_CHECKSUMS 'CRC32C'",
    ];
    words.extend(options.estimate_size.then_some("PROGRESS"));
    if major == 14 {
        format!("BASE_BACKUP {} FAST NOWAIT", words.join(" "))
    } else {
        format!(
            "BASE_BACKUP ({}, CHECKPOINT 'fast', WAIT false)",
            words.join(", ")
        )
    }
}

async fn result_set(connection: &mut Connection) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    loop {
        let message = connection.receive().await?;
        match message.tag {
            tag::ROW_DESCRIPTION => {}
            tag::DATA_ROW => rows.push(Row::decode(message.body)?),
            tag::COMMAND_COMPLETE => return Ok(rows),
            _ => return Err(message.unexpected()),
        }
    }
}

fn position(row: &Row) -> Result<(Lsn, Timeline)> {
    Ok((row.parse(0)?, row.parse(1)?))
}

impl BaseBackup {
    /// Where replay of this backup must begin.
    pub fn start(&self) -> (Lsn, Timeline) {
        self.start
    }

    /// In-place tablespaces are not listed: they are ordinary directories of `pg_tblspc`.
    pub fn tablespaces(&self) -> &[Tablespace] {
        &self.tablespaces
    }

    pub fn estimated_bytes(&self) -> Option<u64> {
        self.estimated_bytes
    }

    /// The next event. The backup is good only if it reaches [`BackupEvent::End`]. Cancel-safe.
    pub async fn next(&mut self) -> Result<BackupEvent> {
        loop {
            if let Some(event) = self.queued.pop_front() {
                return Ok(event);
            }
            match &mut self.part {
                Part::Archive(tar) => match tar.next_event(&mut self.unread)? {
                    Some(BackupEvent::Directory(path)) if self.announced.contains(&path) => {
                        continue;
                    }
                    Some(event) => return self.inspect(&event).map(|()| event),
                    // Even an empty slice would keep the read buffer from being reused.
                    None => self.unread = Bytes::new(),
                },
                Part::Finished => return Err(Error::Protocol("the backup has ended".into())),
                _ => {}
            }
            let message = self.connection.receive_any().await?;
            self.accept(message)?;
        }
    }

    fn expect_archive(&mut self, row: &Row) -> Result<()> {
        if let Some(total) = &mut self.estimated_bytes {
            *total = total.saturating_add(row.parse::<u64>(2)?.saturating_mul(1024));
        }
        if row.bytes(0).is_none() {
            self.archives.push_back(None);
            return Ok(());
        }
        let (oid, location): (u32, String) = (row.parse(0)?, row.parse(1)?);
        // The server would find out only after it has sent every tablespace.
        if row.bytes(1).is_some_and(|path| path.len() > MAX_LINK_LEN) {
            return Err(Error::LongTablespacePath { oid });
        }
        let root = format!("pg_tblspc/{oid}");
        self.archives.push_back(Some(DataPath::new(&root)?));
        if location != root {
            self.tablespaces.push(Tablespace { oid, location });
        }
        Ok(())
    }

    fn accept(&mut self, mut message: Message) -> Result<()> {
        // PostgreSQL 14 has a COPY for each part. Later ones have one, with a kind on each message.
        let copy_per_part = self.server.major == 14;
        match message.tag {
            tag::COPY_DATA if copy_per_part => self.accept_data(message.body)?,
            tag::COPY_DATA => match message.body.try_get_u8()? {
                b'd' => self.accept_data(message.body)?,
                b'n' if !self.archives.is_empty() => self.begin_part()?,
                b'm' if self.archives.is_empty() => self.begin_part()?,
                b'p' => {}
                _ => return Err(message.unexpected()),
            },
            tag::COPY_OUT if copy_per_part => self.begin_part()?,
            tag::COPY_DONE => self.end_part()?,
            tag::COPY_OUT | tag::ROW_DESCRIPTION | tag::COMMAND_COMPLETE => {}
            tag::DATA_ROW => self.end = Some(position(&Row::decode(message.body)?)?),
            tag::NOTICE => self.accept_notice(message.report()),
            tag::ERROR => match message.report() {
                // Bad pages are reported last, when everything has been sent.
                error if error.code == DATA_CORRUPTED && self.end.is_some() => {
                    self.checksums_failed = true;
                }
                error => return Err(error.into()),
            },
            tag::READY => self.finish()?,
            _ => return Err(message.unexpected()),
        }
        Ok(())
    }

    fn accept_data(&mut self, data: Bytes) -> Result<()> {
        match self.part {
            Part::Archive(_) => self.unread = data,
            Part::Manifest => self.queued.push_back(BackupEvent::Data(data)),
            _ => return Err(Error::Protocol("backup data outside any archive".into())),
        }
        Ok(())
    }

    fn begin_part(&mut self) -> Result<()> {
        self.end_part()?;
        if !matches!(self.part, Part::Between) {
            return Err(Error::Protocol(
                "a backup goes on after its manifest".into(),
            ));
        }
        let Some(root) = self.archives.pop_front() else {
            let (path, len) = (DataPath::new(manifest::FILE_NAME)?, None);
            self.queued.push_back(BackupEvent::File {
                path,
                len,
                modified: None,
            });
            self.part = Part::Manifest;
            return Ok(());
        };
        if let Some(root) = &root {
            for directory in [DataPath::new("pg_tblspc")?, root.clone()] {
                if self.announced.insert(directory.clone()) {
                    self.queued.push_back(BackupEvent::Directory(directory));
                }
            }
        }
        self.part = Part::Archive(TarReader::new(root));
        Ok(())
    }

    fn end_part(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.part, Part::Between) {
            Part::Archive(tar) => tar.finish()?,
            Part::Manifest => {
                self.queued.push_back(BackupEvent::FileEnd);
                self.part = Part::Closing;
            }
            unchanged => self.part = unchanged,
        }
        Ok(())
    }

    /// Checks `pg_control` as it passes: older minor versions copy it without its lock.
    fn inspect(&mut self, event: &BackupEvent) -> Result<()> {
        match (event, &mut self.control_file) {
            (BackupEvent::File { path, .. }, _) => {
                self.control_file =
                    (path.as_bytes() == control_file::CONTROL_FILE.as_bytes()).then(Vec::new);
                self.last_file = Some(path.clone());
            }
            (BackupEvent::Data(data), Some(content)) => {
                content.extend(
                    data.iter()
                        .take(control_file::MAX_CONTENT_LEN - content.len()),
                );
            }
            (BackupEvent::FileEnd, Some(content)) => {
                let (found, expected) = (
                    ControlFile::parse(content)?.system_id(),
                    self.server.system_id,
                );
                if found != expected {
                    let problem = format!("cluster {expected} sent the pg_control of {found}");
                    return Err(Error::Protocol(problem));
                }
                self.control_file_checked = true;
            }
            _ => {}
        }
        Ok(())
    }

    fn accept_notice(&mut self, notice: ServerError) {
        // The text may be translated, but a bad page's warning always comes while its file is sent.
        if notice.routine == "sendFile"
            && !notice.message.starts_with("could not verify")
            && let Some(file) = &self.last_file
        {
            remember(&mut self.suspect_files, file.to_string());
        }
        if notice.severity == "WARNING" {
            remember(&mut self.warnings, notice.message);
        }
    }

    fn finish(&mut self) -> Result<()> {
        let (Part::Closing, Some((lsn, timeline)), true) =
            (&self.part, self.end, self.control_file_checked)
        else {
            return Err(Error::Protocol("a backup ended before it was whole".into()));
        };
        let checksum_failures = match std::mem::take(&mut self.suspect_files) {
            _ if !self.checksums_failed => Vec::new(),
            files if files.is_empty() => vec!["a file named in the server's log".into()],
            files => files,
        };
        self.queued.push_back(BackupEvent::End(BackupEnd {
            lsn,
            timeline,
            checksum_failures,
            warnings: std::mem::take(&mut self.warnings),
        }));
        self.part = Part::Finished;
        Ok(())
    }
}

fn remember(list: &mut Vec<String>, entry: String) {
    if list.len() < MAX_REPORTED && !list.contains(&entry) {
        list.push(entry);
    }
}
