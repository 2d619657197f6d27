//! One bare HTTP/1.1 connection, for what [`Client`](crate::Client) cannot do: send a body at any pace or never finish
//! it, and be cheap enough to open by the thousand.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, SocketAddr, TcpStream},
    thread,
    time::Duration,
};

use anyhow::{Context, ensure};
use ureq::http::{HeaderMap, HeaderName};

use crate::{ADMIN_KEY, Answer, PATIENCE};

#[derive(Clone, Copy, Debug)]
pub enum Framing {
    Length(usize),
    Chunked,
}

/// A connection that sends each write at once, and waits no longer than `patience` for anything.
pub fn connect(address: SocketAddr, patience: Duration) -> io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(&address, patience)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(patience))?;
    stream.set_write_timeout(Some(patience))?;
    Ok(stream)
}

pub struct Wire(BufReader<TcpStream>);

impl Wire {
    pub fn open(address: SocketAddr) -> anyhow::Result<Self> {
        Ok(Self(BufReader::new(connect(address, PATIENCE)?)))
    }

    pub fn post(&mut self, path: &str, key: &str, body: &str) -> anyhow::Result<Answer> {
        self.0.get_ref().write_all((head(path, key, Framing::Length(body.len())) + body).as_bytes())?;
        self.answer()
    }

    /// Posts the pieces as they come, and listens meanwhile. An empty piece ends a chunked body. Without one, or with
    /// fewer bytes than were declared, the body stalls for ever.
    pub fn upload<'a>(
        mut self,
        path: &str,
        key: &str,
        framing: Framing,
        pieces: impl IntoIterator<Item = &'a [u8]> + Send,
    ) -> anyhow::Result<Answer> {
        let mut stream = self.0.get_ref().try_clone()?;
        stream.write_all(head(path, key, framing).as_bytes())?;
        thread::scope(|scope| {
            // A server that has refused the body need not take the rest, so only its answer counts.
            scope.spawn(move || pieces.into_iter().try_for_each(|piece| write_piece(&mut stream, framing, piece)));
            let answer = self.answer();
            let _ = self.0.get_ref().shutdown(Shutdown::Both);
            answer
        })
    }

    /// Only a problem's JSON is parsed.
    fn answer(&mut self) -> anyhow::Result<Answer> {
        let status: u16 = self.line()?.split(' ').nth(1).context("the reply has no status")?.parse()?;
        let mut headers = HeaderMap::new();
        while let Some((name, value)) = self.line()?.split_once(':') {
            headers.append(name.parse::<HeaderName>()?, value.trim().parse()?);
        }
        let length = headers.get("content-length").with_context(|| format!("a {status} has no Content-Length"))?;
        let mut body = vec![0; length.to_str()?.parse()?];
        self.0.read_exact(&mut body).context("the reply stopped short")?;
        let json = if status >= 400 { serde_json::from_slice(&body).unwrap_or_default() } else { Default::default() };
        Ok(Answer { status, headers, text: String::from_utf8(body)?, json })
    }

    fn line(&mut self) -> anyhow::Result<String> {
        let mut line = String::new();
        ensure!(self.0.read_line(&mut line).context("no answer came")? > 0, "the server closed the connection");
        Ok(line)
    }
}

fn head(path: &str, key: &str, framing: Framing) -> String {
    let framing = match framing {
        Framing::Length(bytes) => format!("content-length: {bytes}"),
        Framing::Chunked => "transfer-encoding: chunked".into(),
    };
    format!(
        "POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {ADMIN_KEY}\r\n\
         idempotency-key: {key}\r\n{framing}\r\n\r\n"
    )
}

fn write_piece(stream: &mut TcpStream, framing: Framing, piece: &[u8]) -> io::Result<()> {
    match framing {
        Framing::Length(_) => stream.write_all(piece),
        Framing::Chunked => stream.write_all(&[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat()),
    }
}
