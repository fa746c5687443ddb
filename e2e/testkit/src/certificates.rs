//! A private certificate authority.

use std::path::{Path, PathBuf};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
};

use crate::Scratch;

/// A certificate authority that nothing trusts unless told to.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    certificate: PathBuf,
    scratch: Scratch,
}

/// The PEM files of a certificate and its key, which last as long as their [`Authority`].
#[derive(Clone, Debug)]
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Authority {
    #[expect(clippy::new_without_default, reason = "it creates files")]
    pub fn new() -> Self {
        let name = format!("pgthaw test authority {}", fastrand::u32(..));
        let mut params = named(&name, &[]);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let scratch = Scratch::new();
        let certificate = scratch.file("ca.crt", issuer.pem());
        Self {
            issuer,
            certificate,
            scratch,
        }
    }

    /// The authority's own certificate, as a PEM file.
    pub fn certificate(&self) -> &Path {
        &self.certificate
    }

    /// A server's certificate for `localhost` and `127.0.0.1`.
    pub fn loopback(&self) -> Identity {
        self.issue("localhost", &["localhost", "127.0.0.1"])
    }

    /// A certificate for a server with these host names or addresses, or for a client with none.
    pub fn issue(&self, common_name: &str, hosts: &[&str]) -> Identity {
        let key = KeyPair::generate().unwrap();
        let certificate = named(common_name, hosts)
            .signed_by(&key, &self.issuer)
            .unwrap();
        let stem = fastrand::u64(..);
        Identity {
            certificate: self.scratch.file(format!("{stem}.crt"), certificate.pem()),
            key: self
                .scratch
                .file(format!("{stem}.key"), key.serialize_pem()),
        }
    }
}

fn named(common_name: &str, hosts: &[&str]) -> CertificateParams {
    let hosts: Vec<_> = hosts.iter().map(|&host| host.to_owned()).collect();
    let mut params = CertificateParams::new(hosts).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    params
}
