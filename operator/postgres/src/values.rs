//! The numbers that name a cluster and places in its WAL.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

/// A byte position in the WAL. It prints as PostgreSQL prints it: `16/B374D848`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lsn(pub u64);

impl Lsn {
    /// The position `bytes` further on.
    pub fn plus(self, bytes: u64) -> Self {
        Self(self.0.saturating_add(bytes))
    }
}

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:X}/{:X}", self.0 >> 32, self.0 as u32))
    }
}

impl fmt::Debug for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lsn({self})")
    }
}

impl FromStr for Lsn {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let halves = text.trim().split_once('/');
        halves
            .and_then(|(high, low)| Some(Self(hex_word(high)? << 32 | hex_word(low)?)))
            .ok_or_else(|| Error::invalid("LSN", text, "a position such as 16/B374D848"))
    }
}

/// One to eight hex digits, without the sign that `from_str_radix` would allow.
fn hex_word(text: &str) -> Option<u64> {
    let plain = text.len() <= 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    u64::from_str_radix(text, 16).ok().filter(|_| plain)
}

/// The number of a branch of the WAL. A cluster starts on 1, and each promotion opens another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timeline(pub u32);

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Timeline {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().parse() {
            Ok(number @ 1..) => Ok(Self(number)),
            _ => Err(Error::invalid("timeline", text, "a number from 1 up")),
        }
    }
}

/// The identifier `initdb` gave a cluster. Its standbys and restored copies share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SystemId(pub u64);

impl fmt::Display for SystemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for SystemId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.trim().parse().map(Self);
        number.map_err(|_| Error::invalid("system identifier", text, "a decimal number"))
    }
}

/// JSON readers round numbers beyond 2^53, so readable formats get these as text.
macro_rules! serde_as_text_or_number {
    ($type:ident) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    serializer.serialize_u64(self.0)
                }
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    let text = String::deserialize(deserializer)?;
                    text.parse().map_err(serde::de::Error::custom)
                } else {
                    u64::deserialize(deserializer).map(Self)
                }
            }
        }
    };
}

serde_as_text_or_number!(Lsn);
serde_as_text_or_number!(SystemId);

/// The size of a cluster's WAL files: a power of two from 1 MiB to 1 GiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u64", into = "u64")]
pub struct WalSegmentSize(u64);

impl WalSegmentSize {
    const EXPECTED: &str = "a power of two from 1 MiB to 1 GiB, in bytes";

    pub fn new(bytes: u64) -> Result<Self> {
        if bytes.is_power_of_two() && (1 << 20..=1 << 30).contains(&bytes) {
            Ok(Self(bytes))
        } else {
            Err(Error::invalid("WAL segment size", bytes, Self::EXPECTED))
        }
    }

    pub fn bytes(self) -> u64 {
        self.0
    }

    /// The first position of the segment that holds the byte at `lsn`.
    pub fn segment_start(self, lsn: Lsn) -> Lsn {
        Lsn(lsn.0 & !(self.0 - 1))
    }

    /// The name in `pg_wal` of the segment that holds the byte at `lsn`.
    pub fn file_name(self, timeline: Timeline, lsn: Lsn) -> String {
        let (high, low) = (lsn.0 >> 32, u64::from(lsn.0 as u32));
        format!("{:08X}{high:08X}{:08X}", timeline.0, low / self.0)
    }

    /// The timeline and first position of the segment with this name.
    pub fn parse_file_name(self, name: &str) -> Option<(Timeline, Lsn)> {
        let word = |index: usize| hex_word(name.get(index * 8..index * 8 + 8)?);
        let timeline = Timeline(word(0)? as u32);
        let start = Lsn(word(1)? << 32 | (word(2)? * self.0));
        (timeline.0 > 0 && self.file_name(timeline, start) == name).then_some((timeline, start))
    }
}

impl Default for WalSegmentSize {
    fn default() -> Self {
        Self(16 << 20)
    }
}

impl TryFrom<u64> for WalSegmentSize {
    type Error = Error;

    fn try_from(bytes: u64) -> Result<Self> {
        Self::new(bytes)
    }
}

impl From<WalSegmentSize> for u64 {
    fn from(size: WalSegmentSize) -> Self {
        size.0
    }
}

impl fmt::Display for WalSegmentSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}MB", self.0 >> 20)
    }
}

impl FromStr for WalSegmentSize {
    type Err = Error;

    /// Reads bytes, or a size as `SHOW` prints it, such as `16MB`.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let (number, shift) = [("kB", 10), ("MB", 20), ("GB", 30)]
            .into_iter()
            .find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, shift)))
            .unwrap_or((text, 0));
        match number.parse::<u32>() {
            Ok(number) => Self::new(u64::from(number) << shift),
            Err(_) => Err(Error::invalid("WAL segment size", text, Self::EXPECTED)),
        }
    }
}
