//! The few parts of an X.509 certificate (RFC 5280) that libpq's rules and SCRAM look at.

use std::net::IpAddr;

use aws_lc_rs::digest;
use rustls::CertificateError;
use rustls::pki_types::{SignatureVerificationAlgorithm, UnixTime};

const VERSION_TAG: u8 = 0xA0;
const EXTENSIONS_TAG: u8 = 0xA3;
const DNS_NAME_TAG: u8 = 0x82;
const IP_ADDRESS_TAG: u8 = 0x87;
const UTC_TIME_TAG: u8 = 0x17;

const COMMON_NAME: &[u8] = b"\x55\x04\x03";
const SUBJECT_ALT_NAME: &[u8] = b"\x55\x1D\x11";
const NAME_CONSTRAINTS: &[u8] = b"\x55\x1D\x1E";
/// The arcs that hold the RSA signatures, the ECDSA signatures and the SHA-2 hashes.
const PKCS_1: &[u8] = b"\x2A\x86\x48\x86\xF7\x0D\x01\x01";
const ECDSA: &[u8] = b"\x2A\x86\x48\xCE\x3D\x04";
const SHA_2: &[u8] = b"\x60\x86\x48\x01\x65\x03\x04\x02";

/// One DER value.
#[derive(Clone, Copy)]
struct Der<'a> {
    tag: u8,
    content: &'a [u8],
    whole: &'a [u8],
}

impl<'a> Der<'a> {
    fn first_in(bytes: &'a [u8]) -> Option<Self> {
        let (&[tag, length], rest) = bytes.split_first_chunk()?;
        let (length, rest) = match length {
            0..=0x7F => (usize::from(length), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(length & 3))?;
                (
                    digits.iter().fold(0, |sum, &d| sum << 8 | usize::from(d)),
                    rest,
                )
            }
            _ => return None,
        };
        let content = rest.get(..length)?;
        let whole = &bytes[..bytes.len() - rest.len() + length];
        Some(Self {
            tag,
            content,
            whole,
        })
    }

    fn children(self) -> impl Iterator<Item = Der<'a>> {
        let mut rest = self.content;
        std::iter::from_fn(move || Self::first_in(rest).inspect(|c| rest = &rest[c.whole.len()..]))
    }

    fn child(self, index: usize) -> Option<Self> {
        self.children().nth(index)
    }

    /// The value, if this is an attribute or an extension named `oid`.
    fn value_of(self, oid: &[u8]) -> Option<Self> {
        self.children()
            .last()
            .filter(|_| self.child(0).is_some_and(|id| id.content == oid))
    }

    /// The content of a BIT STRING of whole bytes.
    fn bits(self) -> Option<&'a [u8]> {
        self.content.strip_prefix(&[0])
    }
}

pub(super) struct Certificate<'a> {
    pub is_version_1: bool,
    /// The whole `SubjectPublicKeyInfo`.
    pub public_key_info: &'a [u8],
    whole: &'a [u8],
    signed_part: &'a [u8],
    signature_algorithm: Der<'a>,
    signature: &'a [u8],
    issuer: &'a [u8],
    validity: Der<'a>,
    subject: Der<'a>,
    key_algorithm: &'a [u8],
    key: &'a [u8],
    extensions: Option<Der<'a>>,
}

impl<'a> Certificate<'a> {
    pub fn parse(whole: &'a [u8]) -> Option<Self> {
        let outer = Der::first_in(whole)?;
        let signed_part = outer.child(0)?;
        let mut fields = signed_part.children().peekable();
        let is_version_1 = fields.next_if(|field| field.tag == VERSION_TAG).is_none();
        // The serial number and a copy of the signature's algorithm come first.
        let issuer = fields.nth(2)?.whole;
        let (validity, subject, key_info) = (fields.next()?, fields.next()?, fields.next()?);
        let extensions = fields.find(|field| field.tag == EXTENSIONS_TAG);
        Some(Self {
            is_version_1,
            public_key_info: key_info.whole,
            whole,
            signed_part: signed_part.whole,
            signature_algorithm: outer.child(1)?,
            signature: outer.child(2)?.bits()?,
            issuer,
            validity,
            subject,
            key_algorithm: key_info.child(0)?.content,
            key: key_info.child(1)?.bits()?,
            extensions: extensions.and_then(|tagged| tagged.child(0)),
        })
    }

    pub fn is_self_issued(&self) -> bool {
        self.issuer == self.subject.whole
    }

    /// Whether this certificate's key made `signature`.
    pub fn signed(
        &self,
        algorithm: &dyn SignatureVerificationAlgorithm,
        message: &[u8],
        signature: &[u8],
    ) -> bool {
        *algorithm.public_key_alg_id() == *self.key_algorithm
            && algorithm
                .verify_signature(self.key, message, signature)
                .is_ok()
    }

    /// Whether this authority signed `leaf`. One limited to certain names never counts.
    pub fn issued(
        &self,
        leaf: &Certificate,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> bool {
        let mut fitting = (algorithms.iter())
            .filter(|algorithm| *algorithm.signature_alg_id() == *leaf.signature_algorithm.content);
        leaf.issuer == self.subject.whole
            && self.extension(NAME_CONSTRAINTS).is_none()
            && fitting.any(|algorithm| self.signed(*algorithm, leaf.signed_part, leaf.signature))
    }

    pub fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        let bound = |index| {
            let time = self.validity.child(index)?;
            let text = str::from_utf8(time.content).ok()?;
            let century = match time.tag {
                UTC_TIME_TAG if text < "50" => "20",
                UTC_TIME_TAG => "19",
                _ => "",
            };
            let time =
                jiff::Timestamp::strptime("%Y%m%d%H%M%SZ%z", format!("{century}{text}+0000"));
            // 9999-12-31, which stands for "never", is past the end of jiff's range.
            time.map(|time| time.as_second())
                .ok()
                .or(text.starts_with("99991231").then_some(i64::MAX))
        };
        let now = now.as_secs() as i64;
        match (bound(0), bound(1)) {
            (Some(start), _) if now < start => Err(CertificateError::NotValidYet),
            (_, Some(end)) if now > end => Err(CertificateError::Expired),
            (Some(_), Some(_)) => Ok(()),
            _ => Err(CertificateError::BadEncoding),
        }
    }

    /// Whether it is for `host`. The common name counts unless an alternative name of the host's
    /// kind, address or DNS name, is present.
    pub fn names(&self, host: &str) -> bool {
        let address = host.parse().ok().map(|address| match address {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        });
        let own_kind = if address.is_some() {
            IP_ADDRESS_TAG
        } else {
            DNS_NAME_TAG
        };
        let list = self
            .extension(SUBJECT_ALT_NAME)
            .and_then(|value| value.child(0));
        let alternatives = || list.into_iter().flat_map(Der::children);
        let listed = alternatives().any(|name| match name.tag {
            DNS_NAME_TAG => matches_name(name.content, host),
            IP_ADDRESS_TAG => address.as_deref() == Some(name.content),
            _ => false,
        });
        let mut attributes = self.subject.children().flat_map(Der::children);
        let common_name = attributes.find_map(|attribute| attribute.value_of(COMMON_NAME));
        listed
            || alternatives().all(|name| name.tag != own_kind)
                && common_name.is_some_and(|name| matches_name(name.content, host))
    }

    /// `tls-server-end-point` (RFC 5929): the certificate under the hash of its own signature,
    /// with SHA-256 in place of MD5 and SHA-1. Ed25519 has no such hash.
    pub fn end_point_hash(&self) -> Option<Vec<u8>> {
        let oid = self.signature_algorithm.child(0)?.content;
        let pss_hash = || {
            let tagged = self.signature_algorithm.child(1)?.child(0)?;
            tagged.child(0)?.child(0)?.content.strip_prefix(SHA_2)
        };
        let hash = match (oid.strip_prefix(PKCS_1), oid.strip_prefix(ECDSA)) {
            (Some([4 | 5 | 11]), _) | (_, Some([1] | [3, 2])) => &digest::SHA256,
            (Some([12]), _) | (_, Some([3, 3])) => &digest::SHA384,
            (Some([13]), _) | (_, Some([3, 4])) => &digest::SHA512,
            (Some([14]), _) | (_, Some([3, 1])) => &digest::SHA224,
            (Some([10]), _) => match pss_hash()? {
                [1] => &digest::SHA256,
                [2] => &digest::SHA384,
                [3] => &digest::SHA512,
                _ => return None,
            },
            _ => return None,
        };
        Some(digest::digest(hash, self.whole).as_ref().to_vec())
    }

    fn extension(&self, oid: &[u8]) -> Option<Der<'a>> {
        self.extensions?
            .children()
            .find_map(|extension| extension.value_of(oid))
    }
}

/// A leading `*.` stands for exactly one label.
fn matches_name(pattern: &[u8], host: &str) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((label, rest))) => {
            !label.is_empty() && !rest.is_empty() && domain.eq_ignore_ascii_case(rest.as_bytes())
        }
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}
