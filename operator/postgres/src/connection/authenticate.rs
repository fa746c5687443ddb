//! Answers the server's request for credentials.

use bytes::{Buf, Bytes};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;

use super::{Connection, Purpose, tag};
use crate::dsn::Preference;
use crate::{Error, Result};

const ACCEPTED: u32 = 0;
const CLEARTEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

/// `binding` is the hash of the server's certificate, if the connection has one.
pub(super) async fn authenticate(
    connection: &mut Connection,
    purpose: Purpose<'_>,
    binding: Option<Vec<u8>>,
) -> Result<()> {
    let endpoint = connection.endpoint.clone();
    let settings = &endpoint.dsn.0;
    let (request, mut body) = next_request(connection).await?;
    let method = match request {
        ACCEPTED => "none",
        CLEARTEXT => "password",
        MD5 => "md5",
        SASL => "scram-sha-256",
        _ => return Err(unsupported_method()),
    };
    if !settings.allows_authentication(method) {
        return Err(Error::Authentication(format!(
            "the server asks for the method `{method}`, which require_auth does not allow"
        )));
    }
    let offers = |mechanism: &str| {
        let mut offered = body.split(|&byte| byte == 0);
        request == SASL && offered.any(|name| name == mechanism.as_bytes())
    };
    let binding = binding.filter(|_| settings.channel_binding != Preference::Disable);
    // Saying that we could bind lets the server notice that its offer was removed on the way.
    let unbound = match binding {
        Some(_) => ChannelBinding::unrequested(),
        None => ChannelBinding::unsupported(),
    };
    let binding = binding.filter(|_| offers(SCRAM_SHA_256_PLUS));
    if binding.is_none() && settings.channel_binding == Preference::Require {
        return Err(Error::Authentication(
            "channel_binding=require needs TLS and the method scram-sha-256 in pg_hba.conf".into(),
        ));
    }
    if request == ACCEPTED {
        return Ok(());
    }
    if request == SASL && binding.is_none() && !offers(SCRAM_SHA_256) {
        return Err(unsupported_method());
    }

    let database = match purpose {
        Purpose::Replication => "replication",
        Purpose::Sql { database } => database,
    };
    let password = settings.password(&endpoint.host, database)?.ok_or_else(|| {
        Error::Authentication(format!(
            "the server wants a password for {:?}; give it in the connection string, PGPASSWORD \
             or a password file (there, under the database `{database}`)",
            settings.user
        ))
    })?;
    if request == SASL {
        let (mechanism, binding) = match binding {
            Some(hash) => (
                SCRAM_SHA_256_PLUS,
                ChannelBinding::tls_server_end_point(hash),
            ),
            None => (SCRAM_SHA_256, unbound),
        };
        scram(connection, &password, mechanism, binding).await?;
    } else {
        let answer = if request == MD5 {
            let salt = body.try_get_u32()?.to_be_bytes();
            md5_hash(settings.user.as_bytes(), password.as_bytes(), salt)
        } else {
            password
        };
        let encode = |out: &mut _| frontend::password_message(answer.as_bytes(), out);
        connection.wire.send(encode).await?;
    }
    expect(connection, ACCEPTED).await.map(drop)
}

async fn scram(
    connection: &mut Connection,
    password: &str,
    mechanism: &str,
    binding: ChannelBinding,
) -> Result<()> {
    let failed = |cause| Error::Authentication(format!("the server failed SCRAM: {cause}"));
    let mut scram = ScramSha256::new(password.as_bytes(), binding);
    let first = |out: &mut _| frontend::sasl_initial_response(mechanism, scram.message(), out);
    connection.wire.send(first).await?;
    let challenge = expect(connection, SASL_CONTINUE).await?;
    scram.update(&challenge).map_err(failed)?;
    let proof = |out: &mut _| frontend::sasl_response(scram.message(), out);
    connection.wire.send(proof).await?;
    let server_proof = expect(connection, SASL_FINAL).await?;
    scram.finish(&server_proof).map_err(failed)
}

async fn next_request(connection: &mut Connection) -> Result<(u32, Bytes)> {
    let mut message = connection.receive().await?;
    if message.tag != tag::AUTHENTICATION {
        return Err(message.unexpected());
    }
    Ok((message.body.try_get_u32()?, message.body))
}

async fn expect(connection: &mut Connection, expected: u32) -> Result<Bytes> {
    match next_request(connection).await? {
        (request, body) if request == expected => Ok(body),
        _ => Err(Error::Protocol(
            "a step of authentication is out of order".into(),
        )),
    }
}

fn unsupported_method() -> Error {
    Error::Authentication(
        "the server asks for GSSAPI, SSPI or OAuth; use scram-sha-256 or cert in pg_hba.conf"
            .into(),
    )
}
