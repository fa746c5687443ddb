//! The archived WAL along one history of timelines.

use std::ops::Range;

use jiff::Timestamp;
use pgthaw_postgres::{History, Lsn};
use pgthaw_repository::{Cluster, Reel};
use rangemap::{RangeMap, RangeSet};

use super::{Archived, Survey};

/// The part of a line that one reel supplies.
pub(crate) struct Leg<'a> {
    pub archived: &'a Archived,
    pub range: Range<Lsn>,
}

pub(crate) struct Line<'a> {
    pub history: History,
    /// In ascending order.
    pub legs: Vec<Leg<'a>>,
    /// Every reel of which nothing was abandoned, including those that others overlap.
    pub members: Vec<&'a Archived>,
    covered: RangeSet<Lsn>,
}

impl Survey {
    pub(crate) fn line(
        &self,
        cluster: Cluster,
        history: &History,
        rewound_at: Option<Timestamp>,
    ) -> Line<'_> {
        let (mut suppliers, mut members) = (RangeMap::new(), Vec::new());
        for (position, archived @ Archived { reel, tip, .. }) in self.0.iter().enumerate() {
            let is_related = (reel.cluster, reel.rewound_at) == (cluster, rewound_at);
            let Some(until) = history.shares_until(&reel.history).filter(|_| is_related) else {
                continue;
            };
            members.extend((tip.end <= until).then_some(archived));
            if reel.start < tip.end.min(until) {
                suppliers.insert(reel.start..tip.end.min(until), position);
            }
        }
        let leg = |(range, position): (&Range<Lsn>, &usize)| Leg {
            archived: &self.0[*position],
            range: range.clone(),
        };
        Line {
            history: history.clone(),
            legs: suppliers.iter().map(leg).collect(),
            members,
            covered: suppliers.iter().map(|(range, _)| range.clone()).collect(),
        }
    }

    pub(crate) fn line_of(&self, reel: &Reel) -> Line<'_> {
        self.line(reel.cluster, &reel.history, reel.rewound_at)
    }

    pub(crate) fn rewound_at(&self, cluster: Cluster) -> Option<Timestamp> {
        let reels = self.0.iter().filter(|it| it.reel.cluster == cluster);
        reels.filter_map(|it| it.reel.rewound_at).max()
    }
}

impl Line<'_> {
    /// The unbroken WAL around a position. It is empty if none touches it.
    pub fn stretch(&self, lsn: Lsn) -> Range<Lsn> {
        let touches = |range: &&Range<Lsn>| (range.start..=range.end).contains(&lsn);
        self.covered
            .iter()
            .find(touches)
            .map_or(lsn..lsn, Clone::clone)
    }

    /// Where the last WAL before a position ends.
    pub fn end_before(&self, lsn: Lsn) -> Option<Lsn> {
        self.covered
            .iter()
            .map(|range| range.end)
            .rfind(|end| *end < lsn)
    }
}
