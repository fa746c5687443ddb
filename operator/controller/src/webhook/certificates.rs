//! The webhook's certificates. Each is its own authority, and is trusted well before it is served.

use std::time::{Duration, SystemTime};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

const LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
const RENEW_AFTER: SignedDuration = SignedDuration::from_hours(270 * 24);
/// Long enough for every API server to have seen the new bundle.
const SERVE_AFTER: SignedDuration = SignedDuration::from_mins(10);
const CLOCK_SKEW: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Certificate {
    pub host: String,
    pub made_at: Timestamp,
    pub certificate: String,
    pub key: String,
}

/// Oldest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Certificates(pub Vec<Certificate>);

impl Certificates {
    /// Without those that have expired, and with a new one if it is time.
    pub fn renewed(&self, host: &str, now: Timestamp) -> Result<Self, rcgen::Error> {
        let age = |it: &Certificate| now.duration_since(it.made_at);
        let mut kept = self.0.clone();
        kept.retain(|it| it.host == host && age(it) < LIFETIME);
        if kept.last().is_none_or(|newest| age(newest) >= RENEW_AFTER) {
            let mut request = rcgen::CertificateParams::new([host.to_owned()])?;
            request.not_before = (SystemTime::from(now) - CLOCK_SKEW).into();
            request.not_after = (SystemTime::from(now + LIFETIME) + CLOCK_SKEW).into();
            let key = rcgen::KeyPair::generate()?;
            kept.push(Certificate {
                host: host.to_owned(),
                made_at: now,
                certificate: request.self_signed(&key)?.pem(),
                key: key.serialize_pem(),
            });
        }
        Ok(Self(kept))
    }

    pub fn bundle(&self) -> String {
        self.0.iter().map(|it| it.certificate.as_str()).collect()
    }

    pub fn serving(&self, now: Timestamp) -> Option<&Certificate> {
        let trusted = self
            .0
            .iter()
            .rfind(|it| now.duration_since(it.made_at) >= SERVE_AFTER);
        trusted.or(self.0.first())
    }
}
