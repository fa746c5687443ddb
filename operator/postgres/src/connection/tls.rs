//! Puts TLS on a socket, as the connection string's `ssl*` options ask.

use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::certificate::Certificate;
use super::verifier::Verifier;
use super::wire::{Socket, no_session};
use crate::dsn::{File, Host, Parameters, Preference, SslMode};
use crate::{Error, Result};

/// rustls asks the socket for only 4 KiB at a time.
const CIPHERTEXT_BUFFER: usize = 256 << 10;

/// Asks the server whether it speaks TLS.
pub(super) async fn is_offered(socket: &mut TcpStream, host: &Host) -> Result<bool> {
    let failed = |cause| host.unreachable(cause);
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    socket.write_all(&request).await.map_err(failed)?;
    // One byte only: whatever follows it must go through the handshake.
    match socket.read_u8().await.map_err(failed)? {
        b'S' => Ok(true),
        b'N' => Ok(false),
        b'E' => Err(failed(no_session())),
        _ => Err(Error::Protocol(format!("{host} speaks another protocol"))),
    }
}

/// The encrypted socket, and the data that binds SCRAM to it.
pub(super) async fn start(
    socket: TcpStream,
    settings: &Parameters,
    host: &Host,
) -> Result<(Box<dyn Socket>, Option<Vec<u8>>)> {
    // This name is only for SNI, which an address leaves out. The verifier has the real one.
    let peer = socket.peer_addr().map_err(|e| host.unreachable(e))?;
    let name = ServerName::try_from(host.name.clone()).unwrap_or(peer.ip().into());
    let connector = TlsConnector::from(Arc::new(client_config(settings, host)?));
    let socket = BufReader::with_capacity(CIPHERTEXT_BUFFER, socket);
    let stream = connector.connect(name, socket).await;
    let stream = stream.map_err(|cause| failure(host, cause))?;
    let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
    let binding = chain
        .first()
        .and_then(|der| Certificate::parse(der)?.end_point_hash());
    Ok((Box::new(stream), binding))
}

/// Tells a refusal by either side's TLS from a failure of the network.
pub(super) fn failure(host: &Host, cause: io::Error) -> Error {
    let Some(error) = cause.get_ref().and_then(|inner| inner.downcast_ref()) else {
        return host.unreachable(cause);
    };
    let problem = match error {
        rustls::Error::InvalidCertificate(CertificateError::NotValidForName) => format!(
            "its certificate is not for {:?}; connect by a name in it, or use sslmode=verify-ca",
            host.name
        ),
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => "its certificate is not signed by an authority in sslrootcert; put the issuer's \
              certificate there"
            .into(),
        rustls::Error::InvalidCertificate(_) => {
            format!("{error}; check the server's certificate and sslrootcert")
        }
        _ => format!("{error}; check sslcert, sslkey and the server's log"),
    };
    let server = host.to_string();
    Error::Tls { server, problem }
}

fn client_config(settings: &Parameters, host: &Host) -> Result<ClientConfig> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = Verifier {
        roots: roots(settings)?,
        name: (settings.ssl_mode == SslMode::VerifyFull).then(|| host.name.clone()),
        algorithms: provider.signature_verification_algorithms,
    };
    let identity = identity(settings, &provider)?;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&settings.tls_versions)
        .map_err(|cause| Error::InvalidDsn(cause.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".into()];
    config.enable_sni = settings.get("sslsni") != Some("0");
    Ok(config)
}

/// As in libpq, having roots turns on the check of the chain in every mode.
fn roots(settings: &Parameters) -> Result<Option<Vec<CertificateDer<'static>>>> {
    if settings.get("sslrootcert") == Some("system") {
        return Ok(Some(rustls_native_certs::load_native_certs().certs));
    }
    match settings.file(File::ROOTS) {
        Some(_) if settings.file(File::REVOCATIONS).is_some() => Err(Error::InvalidDsn(
            "pgthaw cannot check the revocations in ~/.postgresql/root.crl; run it with another HOME".into(),
        )),
        Some(path) => read_certificates(&path).map(Some),
        None if settings.ssl_mode < SslMode::VerifyCa => Ok(None),
        None => Err(Error::InvalidDsn(
            "this sslmode needs sslrootcert: the file of the server's certificate authority, or \
             `system`"
                .into(),
        )),
    }
}

fn identity(settings: &Parameters, provider: &CryptoProvider) -> Result<Option<CertifiedKey>> {
    let certificate = settings.file(File::CERTIFICATE);
    let key = settings.file(File::KEY);
    let (certificate, key) = match (settings.client_certificate, certificate, key) {
        (Preference::Disable, ..) | (Preference::Prefer, None, _) => return Ok(None),
        (_, Some(certificate), Some(key)) => (certificate, key),
        _ => {
            let problem = "a client certificate needs both sslcert and sslkey";
            return Err(Error::InvalidDsn(problem.into()));
        }
    };
    let chain = read_certificates(&certificate)?;
    let unusable = |problem: &str| Error::InvalidFile {
        path: key.clone(),
        problem: problem.into(),
    };
    let bytes = std::fs::read(&key).map_err(Error::file("read the private key", &key))?;
    let der = PrivateKeyDer::from_pem_slice(&bytes).or_else(|_| PrivateKeyDer::try_from(bytes));
    let signer = (der.ok())
        .and_then(|der| provider.key_provider.load_private_key(der).ok())
        .ok_or_else(|| unusable("expected an RSA, ECDSA or Ed25519 key with no passphrase"))?;
    // rustls's own comparison would refuse a version 1 certificate.
    if let (Some(public), Some(leaf)) = (signer.public_key(), Certificate::parse(&chain[0]))
        && *public != *leaf.public_key_info
    {
        return Err(unusable("it is not the key of the certificate in sslcert"));
    }
    Ok(Some(CertifiedKey::new(chain, signer)))
}

/// At least one certificate.
fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = std::fs::read(path).map_err(Error::file("read the certificates in", path))?;
    match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(Error::InvalidFile {
            path: path.into(),
            problem: "expected certificates in PEM form".into(),
        }),
    }
}
