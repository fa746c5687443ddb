//! Passes HTTP/1.1 exchanges along, spoiling those that the rule picks.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Fault, Link, Request, State};

type Connection = BufReader<TcpStream>;

pub(super) async fn serve(
    listener: std::net::TcpListener,
    upstream: SocketAddr,
    state: Arc<Mutex<State>>,
) {
    let listener = TcpListener::from_std(listener).unwrap();
    while let Ok((client, _)) = listener.accept().await {
        let state = Arc::clone(&state);
        tokio::spawn(async move {
            let _ = client.set_nodelay(true);
            let mut client = BufReader::new(client);
            // An error, met or made, ends the connection.
            while exchange(&mut client, upstream, &state).await.is_ok() {}
        });
    }
}

async fn exchange(
    client: &mut Connection,
    upstream: SocketAddr,
    state: &Mutex<State>,
) -> io::Result<()> {
    let head = Head::read(client).await?;
    let (fault, link) = admit(&head, &mut state.lock().unwrap());
    let result = async {
        let mut body = Vec::new();
        let length = head.content_length().unwrap_or(0);
        paced_copy((&mut *client).take(length), &mut body, link).await?;
        if !link.latency.is_zero() {
            sleep(link.latency).await;
        }
        if let Some(Fault::Status(status)) = fault {
            return client.write_all(error_response(status).as_bytes()).await;
        }
        if let Some(Fault::NoRoute) = fault {
            let reply = b"HTTP/1.1 404 Not Found\r\nContent-Length: 8\r\n\r\nno route";
            return client.write_all(reply).await;
        }
        while matches!(fault, Some(Fault::Hold)) && state.lock().unwrap().rule.is_some() {
            sleep(Duration::from_millis(10)).await;
        }
        let store = forward(&head, &body, upstream).await?;
        respond(client, store, fault, link).await
    }
    .await;
    state.lock().unwrap().in_progress -= 1;
    result
}

fn admit(head: &Head, state: &mut State) -> (Option<Fault>, Link) {
    state.in_progress += 1;
    let mut words = head.first_line.split(' ').map(str::to_owned);
    let request = Request {
        method: words.next().unwrap_or_default(),
        target: words.next().unwrap_or_default(),
        concurrency: state.in_progress,
    };
    let fault = state.rule.as_mut().and_then(|rule| rule(&request));
    state.traffic.faults += usize::from(fault.is_some());
    state.traffic.requests.push(request);
    (fault, state.link)
}

/// Asks in HTTP/1.0, so that the answer is never chunked and ends with its connection.
async fn forward(head: &Head, body: &[u8], upstream: SocketAddr) -> io::Result<Connection> {
    let mut store = TcpStream::connect(upstream).await?;
    store.set_nodelay(true)?;
    let request = head.render().replacen(" HTTP/1.1\r\n", " HTTP/1.0\r\n", 1);
    store.write_all(request.as_bytes()).await?;
    store.write_all(body).await?;
    Ok(BufReader::new(store))
}

async fn respond(
    client: &mut Connection,
    mut store: Connection,
    fault: Option<Fault>,
    link: Link,
) -> io::Result<()> {
    let mut head = Head::read(&mut store).await?;
    head.first_line = head.first_line.replacen("HTTP/1.0", "HTTP/1.1", 1);
    if matches!(fault, None | Some(Fault::Hold)) && head.content_length().is_some() {
        client.write_all(head.render().as_bytes()).await?;
        return paced_copy(store, client, link).await;
    }

    let mut body = Vec::new();
    store.read_to_end(&mut body).await?;
    let middle = body.len() / 2;
    match &fault {
        Some(Fault::FlipBit) if !body.is_empty() => body[middle] ^= 1,
        Some(Fault::OmitFromListing(text)) => {
            body = omit(&String::from_utf8_lossy(&body), text).into()
        }
        Some(Fault::BackdateListing) => body = backdate(&String::from_utf8_lossy(&body)).into(),
        _ => {}
    }
    // The answer to HEAD states a length but has no body.
    if !body.is_empty() || head.content_length().is_none() {
        head.set_content_length(body.len());
    }
    let cut = matches!(fault, Some(Fault::Stall | Fault::Reset | Fault::EndShort));
    if !matches!(fault, Some(Fault::LoseResponse)) {
        client.write_all(head.render().as_bytes()).await?;
        paced_copy(
            if cut { &body[..middle] } else { &body[..] },
            &mut *client,
            link,
        )
        .await?;
    }
    match fault {
        Some(Fault::Stall) => drop(client.read_to_end(&mut Vec::new()).await),
        Some(Fault::Reset | Fault::LoseResponse) => client.get_ref().set_zero_linger()?,
        Some(Fault::EndShort) => {}
        _ => return Ok(()),
    }
    Err(io::ErrorKind::ConnectionAborted.into())
}

async fn paced_copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    link: Link,
) -> io::Result<()> {
    let (started, mut copied) = (Instant::now(), 0);
    let mut buffer = vec![0; 128 << 10];
    loop {
        let length = from.read(&mut buffer).await?;
        if length == 0 {
            return Ok(());
        }
        copied += length;
        if let Some(rate) = link.bytes_per_second {
            sleep_until(started + Duration::from_secs_f64(copied as f64 / rate as f64)).await;
        }
        to.write_all(&buffer[..length]).await?;
    }
}

fn error_response(status: u16) -> String {
    let code = match status {
        429 | 503 => "SlowDown",
        403 => "AccessDenied",
        404 => "NoSuchKey",
        _ => "InternalError",
    };
    let body = format!("<Error><Code>{code}</Code><Message>Injected</Message></Error>");
    format!(
        "HTTP/1.1 {status} {code}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn omit(listing: &str, text: &str) -> String {
    let mut pieces = listing.split("<Contents>");
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once("</Contents>") {
            Some((entry, rest)) if entry.contains(text) => kept += rest,
            _ => kept += &format!("<Contents>{piece}"),
        }
    }
    kept
}

fn backdate(listing: &str) -> String {
    const TAG: &str = "<LastModified>";
    let mut backdated = listing.to_owned();
    for (start, _) in listing.match_indices(TAG) {
        let date = start + TAG.len();
        backdated.replace_range(date..date + 10, "2001-01-01");
    }
    backdated
}

/// A request's or response's first line and headers, without `Connection`.
struct Head {
    first_line: String,
    headers: Vec<(String, String)>,
}

impl Head {
    async fn read(connection: &mut Connection) -> io::Result<Self> {
        let mut lines = connection.lines();
        let first_line = lines
            .next_line()
            .await?
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut headers = Vec::new();
        while let Some((name, value)) = lines.next_line().await?.unwrap_or_default().split_once(':')
        {
            if !name.eq_ignore_ascii_case("connection") {
                headers.push((name.to_lowercase(), value.trim().to_owned()));
            }
        }
        Ok(Self {
            first_line,
            headers,
        })
    }

    fn content_length(&self) -> Option<u64> {
        let (_, value) = self
            .headers
            .iter()
            .find(|(name, _)| name == "content-length")?;
        value.parse().ok()
    }

    fn set_content_length(&mut self, length: usize) {
        self.headers.retain(|(name, _)| name != "content-length");
        self.headers
            .push(("content-length".to_owned(), length.to_string()));
    }

    fn render(&self) -> String {
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"));
        format!("{}\r\n{}\r\n", self.first_line, headers.collect::<String>())
    }
}
