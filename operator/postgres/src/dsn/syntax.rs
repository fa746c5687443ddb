//! The two written forms of a connection string, read into options.
//!
//! A badly quoted password can land anywhere in the text, so errors quote as little as they can.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::{Error, Result};

pub(super) type Options = BTreeMap<&'static str, String>;

/// libpq's options, each with the variable that supplies its default.
pub(super) const KEYWORDS: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", None),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssdelegation", None),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("gsslib", None),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("krbsrvname", None),
    ("load_balance_hosts", None),
    ("max_protocol_version", None),
    ("min_protocol_version", None),
    ("oauth_client_id", None),
    ("oauth_client_secret", None),
    ("oauth_issuer", None),
    ("oauth_scope", None),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("replication", None),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("scram_client_key", None),
    ("scram_server_key", None),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcompression", None),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslkeylogfile", None),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslpassword", None),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

pub(super) fn invalid(problem: impl Into<String>) -> Error {
    Error::InvalidDsn(problem.into())
}

pub(super) fn parse(text: &str) -> Result<Options> {
    let text = text.trim();
    let is_postgres = |scheme: &str| {
        scheme.eq_ignore_ascii_case("postgres") || scheme.eq_ignore_ascii_case("postgresql")
    };
    match text.split_once("://") {
        Some((scheme, rest)) if is_postgres(scheme) => parse_uri(rest),
        Some((scheme, _)) if !scheme.contains('=') => {
            Err(invalid("a URI must start with postgresql://"))
        }
        _ => parse_pairs(text),
    }
}

/// The `keyword=value` form of these options.
pub(super) fn write<'a>(options: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = options.map(|(key, value)| {
        let special = |c: char| c.is_whitespace() || c == '\'' || c == '\\';
        if value.is_empty() || value.contains(special) {
            let escaped = value.replace('\\', r"\\").replace('\'', r"\'");
            format!("{key}='{escaped}'")
        } else {
            format!("{key}={value}")
        }
    });
    pairs.collect::<Vec<_>>().join(" ")
}

fn keyword(name: &str) -> Option<&'static str> {
    let mut known = KEYWORDS.iter().map(|(keyword, _)| *keyword);
    known.find(|keyword| keyword.eq_ignore_ascii_case(name))
}

fn set(options: &mut Options, name: &str, value: String) -> Result<()> {
    match keyword(name) {
        Some(keyword) => {
            options.insert(keyword, value);
            Ok(())
        }
        None if options.contains_key("password") || name.contains([':', '@']) => Err(invalid(
            "it has an unknown option; check the spelling, and that the password is quoted",
        )),
        None => Err(invalid(format!("{name:.40?} is not a libpq option"))),
    }
}

fn parse_pairs(mut rest: &str) -> Result<Options> {
    let mut options = Options::new();
    while !rest.is_empty() {
        let pair = rest.split_once('=');
        let pair = pair.filter(|(name, _)| !name.trim_end().contains(char::is_whitespace));
        let (name, after) = pair.ok_or_else(|| {
            invalid(
                "expected postgresql://user@host:port, or pairs such as `host=db user=backup` \
                 with single quotes around a value that has spaces",
            )
        })?;
        let (value, after) = take_value(after.trim_start())?;
        set(&mut options, name.trim_end(), value)?;
        rest = after.trim_start();
    }
    Ok(options)
}

fn take_value(text: &str) -> Result<(String, &str)> {
    let quoted = text.strip_prefix('\'');
    let mut chars = quoted.unwrap_or(text).chars();
    let mut value = String::new();
    loop {
        match (chars.next(), quoted.is_some()) {
            (None, true) => return Err(invalid("a quoted value has no closing quote")),
            (None, false) | (Some('\''), true) => break,
            (Some(c), false) if c.is_ascii_whitespace() => break,
            (Some('\\'), _) => value.extend(chars.next()),
            (Some(c), _) => value.push(c),
        }
    }
    Ok((value, chars.as_str()))
}

/// Reads `[user[:password]@][host[:port],...][/dbname][?name=value&...]`.
fn parse_uri(text: &str) -> Result<Options> {
    // libpq allows a bare `?` in a password, so only one that leads to an option ends the search.
    let leads_to_option = |at: &usize| {
        let pair = text[at + 1..].split_once('=');
        pair.is_some_and(|(name, _)| keyword(name).is_some())
    };
    let query_at = text.match_indices('?').map(|m| m.0).find(leads_to_option);
    let before_query = &text[..query_at.unwrap_or(text.len())];
    let mut options = Options::new();
    let mut rest = text;
    if let Some((credentials, _)) = before_query.rsplit_once('@') {
        if credentials.contains('/') {
            return Err(invalid(
                "write `/` in a password as %2F, and `@` in a database name as %40",
            ));
        }
        rest = &text[credentials.len() + 1..];
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        set_unless_empty(&mut options, "user", decode(user)?);
        set_unless_empty(&mut options, "password", decode(password)?);
    }

    let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = location.split_once('/').unwrap_or((location, ""));
    let servers = servers.split(',').map(split_host_and_port);
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.collect::<Result<_>>()?;
    set_unless_empty(&mut options, "host", decode(&hosts.join(","))?);
    if ports.iter().any(|port| !port.is_empty()) {
        options.insert("port", ports.join(","));
    }
    let database = decode(database.trim_end_matches('/'))?;
    set_unless_empty(&mut options, "dbname", database);

    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            // JDBC's spelling, which libpq also takes.
            Some(("ssl", "true")) => set(&mut options, "sslmode", "require".into())?,
            Some((name, value)) => set(&mut options, &decode(name)?, decode(value)?)?,
            None => return Err(invalid("a parameter of the URI has no `=`")),
        }
    }
    Ok(options)
}

fn set_unless_empty(options: &mut Options, keyword: &'static str, value: String) {
    if !value.is_empty() {
        options.insert(keyword, value);
    }
}

fn split_host_and_port(server: &str) -> Result<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Ok(server.split_once(':').unwrap_or((server, "")));
    };
    let bare = || Some((bracketed.strip_suffix(']')?, ""));
    let parts = bracketed.split_once("]:").or_else(bare);
    parts.ok_or_else(|| invalid("write an IPv6 address as [::1] or [::1]:5432"))
}

fn decode(text: &str) -> Result<String> {
    let two_hex_digits = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count();
    let well_formed = text.split('%').skip(1).all(|s| two_hex_digits(s) == 2);
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if well_formed => Ok(decoded.into_owned()),
        _ => Err(invalid("it has a bad percent escape; write `%` as %25")),
    }
}
