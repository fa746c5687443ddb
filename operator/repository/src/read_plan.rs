//! Reads many blobs with few requests.

use std::ops::Range;

use bytes::Bytes;
use tokio::task::JoinSet;

use crate::{BlobRef, LinkModel, ObjectId, Repository, Result};

/// The bytes that may be read through for each that is wanted. A store may charge for them.
const MOST_GAPS: u64 = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub object: ObjectId,
    pub range: Range<u64>,
}

/// Requests that cover a set of blobs, in order of object and offset.
#[derive(Debug, Clone)]
pub struct ReadPlan {
    pub requests: Vec<Request>,
}

impl ReadPlan {
    pub fn for_link(
        blobs: impl IntoIterator<Item = BlobRef>,
        link: &LinkModel,
        spare_bytes: u64,
    ) -> Self {
        Self::new(blobs, link.request_bytes(), link.gap_bytes(), spare_bytes)
    }

    /// Merges neighbours into requests of about `request_bytes`, across gaps of up to `gap_bytes`.
    /// The gaps never add up to more than `spare_bytes`, which bounds memory.
    pub fn new(
        blobs: impl IntoIterator<Item = BlobRef>,
        request_bytes: u64,
        gap_bytes: u64,
        spare_bytes: u64,
    ) -> Self {
        let mut blobs: Vec<_> = blobs.into_iter().collect();
        blobs.sort_unstable();
        let wanted: u64 = blobs.iter().map(|blob| u64::from(blob.len)).sum();
        let mut spare = spare_bytes.min(MOST_GAPS * wanted);
        let mut requests: Vec<Request> = Vec::new();
        for blob in blobs {
            let range = blob.range();
            if let Some(last) = requests
                .last_mut()
                .filter(|last| last.object == blob.object)
            {
                let gap = range.start.saturating_sub(last.range.end);
                let has_room = last.range.end - last.range.start < request_bytes;
                if range.start < last.range.end || (has_room && gap <= gap_bytes.min(spare)) {
                    spare -= gap;
                    last.range.end = last.range.end.max(range.end);
                    continue;
                }
            }
            requests.push(Request {
                object: blob.object,
                range,
            });
        }
        Self { requests }
    }

    pub fn bytes(&self) -> u64 {
        self.requests
            .iter()
            .map(|request| request.range.end - request.range.start)
            .sum()
    }

    /// Makes all the requests at once, as far as the store's pacing allows.
    pub async fn fetch(self, repository: &Repository) -> Result<Fetched> {
        let mut running = JoinSet::new();
        for (position, Request { object, range }) in self.requests.iter().cloned().enumerate() {
            let repository = repository.clone();
            running.spawn(async move {
                (
                    position,
                    repository
                        .store()
                        .get_range(&object.to_string(), range)
                        .await,
                )
            });
        }
        let mut bodies = vec![Ok(Bytes::new()); self.requests.len()];
        while let Some(finished) = running.join_next().await {
            let (position, body) = crate::joined(finished).await;
            bodies[position] = match body {
                Err(error) if !error.is_damage() => return Err(error),
                body => body,
            };
        }
        Ok(Fetched { plan: self, bodies })
    }
}

/// The replies to a plan.
pub struct Fetched {
    plan: ReadPlan,
    /// Damage concerns only those who ask for the blobs that it touches.
    bodies: Vec<Result<Bytes>>,
}

impl Fetched {
    /// The stored bytes of a blob that was in the plan.
    pub fn sealed(&self, blob: &BlobRef) -> Result<&[u8]> {
        let (requests, start) = (&self.plan.requests, blob.range().start);
        let position = requests.partition_point(|request| {
            (request.object, request.range.start) <= (blob.object, start)
        }) - 1;
        let offset = (start - requests[position].range.start) as usize;
        let body = self.bodies[position].as_ref().map_err(Clone::clone)?;
        Ok(&body[offset..offset + blob.len as usize])
    }
}
