//! A timeline's ancestry, as its `.history` file records it.

use serde::{Deserialize, Serialize};

use crate::byte_string::ByteString;
use crate::{Error, Lsn, Result, Timeline};

/// A timeline, its ancestors, and where each of them was left.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "HistoryFile", into = "HistoryFile")]
pub struct History {
    file: HistoryFile,
    /// Oldest first.
    ancestors: Vec<Ancestor>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct HistoryFile {
    timeline: Timeline,
    content: ByteString,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Ancestor {
    timeline: Timeline,
    left_at: Lsn,
    reason: String,
}

impl History {
    /// Reads the history file of `timeline`. Timeline 1 has none: pass no bytes.
    pub fn parse(timeline: Timeline, content: &[u8]) -> Result<Self> {
        let damaged = |problem: String| Error::InvalidHistory { timeline, problem };
        let mut ancestors: Vec<Ancestor> = Vec::new();
        for line in String::from_utf8_lossy(content).lines().map(str::trim) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let ancestor = Ancestor::parse(line)
                .ok_or_else(|| damaged(format!("{line:.80?} is not a timeline and an LSN")))?;
            let previous = ancestors.last().map(|previous| previous.timeline);
            if previous >= Some(ancestor.timeline) || ancestor.timeline >= timeline {
                let ancestor = ancestor.timeline;
                return Err(damaged(format!("timeline {ancestor} is out of order")));
            }
            ancestors.push(ancestor);
        }
        if timeline.0 == 0 {
            return Err(damaged("timelines start at 1".into()));
        }
        let content = ByteString(content.into());
        let file = HistoryFile { timeline, content };
        Ok(Self { file, ancestors })
    }

    pub fn timeline(&self) -> Timeline {
        self.file.timeline
    }

    /// The file's name in `pg_wal`.
    pub fn file_name(&self) -> String {
        format!("{:08X}.history", self.timeline().0)
    }

    /// The file as the server wrote it; empty for timeline 1.
    pub fn content(&self) -> &[u8] {
        &self.file.content.0
    }

    /// Each ancestor with the position at which it was left, oldest first.
    pub fn ancestors(&self) -> impl Iterator<Item = (Timeline, Lsn)> + '_ {
        self.ancestors.iter().map(|a| (a.timeline, a.left_at))
    }

    /// The history of one of its ancestors, or of itself.
    pub fn as_of(&self, timeline: Timeline) -> Self {
        if timeline >= self.timeline() {
            return self.clone();
        }
        let earlier = self.ancestors.iter().filter(|a| a.timeline < timeline);
        let line = |a: &Ancestor| format!("{}\t{}\t{}\n", a.timeline, a.left_at, a.reason);
        let content = ByteString(
            earlier
                .clone()
                .map(line)
                .collect::<String>()
                .into_bytes()
                .into(),
        );
        Self {
            file: HistoryFile { timeline, content },
            ancestors: earlier.cloned().collect(),
        }
    }

    /// Up to where the WAL of `other`'s own timeline is part of this history, if any of it is.
    pub fn shares_until(&self, other: &History) -> Option<Lsn> {
        let timeline = other.timeline();
        let mut left = self
            .ancestors()
            .skip_while(|(ancestor, _)| *ancestor != timeline)
            .peekable();
        let is_on_it = left.peek().is_some() || timeline == self.timeline();
        let until = left.map(|(_, at)| at).min().unwrap_or(Lsn(u64::MAX));
        (is_on_it && self.as_of(timeline).ancestors == other.ancestors).then_some(until)
    }

    /// The timeline that wrote the byte at `lsn`. A switch point belongs to the new timeline.
    pub fn timeline_at(&self, lsn: Lsn) -> Timeline {
        self.lineage_of(lsn).0
    }

    /// Whether the position `lsn` on `other`'s timeline is part of this history: that is, whether
    /// both wrote the same WAL before it. Copies of a cluster can give one number to different
    /// timelines, so this compares how each came about.
    pub fn contains(&self, other: &History, lsn: Lsn) -> bool {
        let last_byte = Lsn(lsn.0.saturating_sub(1));
        self.lineage_of(last_byte) == other.lineage_of(last_byte)
    }

    /// The timeline that wrote the byte at `lsn`, and that timeline's ancestors.
    fn lineage_of(&self, lsn: Lsn) -> (Timeline, &[Ancestor]) {
        // Newest first, as the server searches: switch points need not ascend.
        let passed = self.ancestors.iter().rposition(|a| a.left_at <= lsn);
        let (before, after) = self.ancestors.split_at(passed.map_or(0, |index| index + 1));
        let timeline = after.first().map_or(self.timeline(), |a| a.timeline);
        (timeline, before)
    }
}

impl Ancestor {
    fn parse(line: &str) -> Option<Self> {
        let (timeline, rest) = line.split_once(char::is_whitespace)?;
        let rest = rest.trim_start();
        let (left_at, reason) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        Some(Self {
            timeline: timeline.parse().ok()?,
            left_at: left_at.parse().ok()?,
            reason: reason.into(),
        })
    }
}

impl TryFrom<HistoryFile> for History {
    type Error = Error;

    fn try_from(file: HistoryFile) -> Result<Self> {
        Self::parse(file.timeline, &file.content.0)
    }
}

impl From<History> for HistoryFile {
    fn from(history: History) -> Self {
        history.file
    }
}
