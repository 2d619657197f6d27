//! One kept-alive HTTP/1.1 connection. The load shares its cores with the server and this tool is built without
//! optimisation, so a general client would cost a good part of what is being measured.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
};

use anyhow::{Context, ensure};

use super::TIMEOUT;

/// Ready to be written.
pub struct Request(String);

impl Request {
    pub fn new(method: &str, path: &str, idempotency_key: Option<&str>, body: &str) -> Self {
        let key = idempotency_key.map(|key| format!("idempotency-key: {key}\r\n")).unwrap_or_default();
        Self(format!(
            "{method} {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {}\r\n{key}\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            harness::API_KEY,
            body.len()
        ))
    }
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn open(address: SocketAddr) -> anyhow::Result<Self> {
        Ok(Self(BufReader::with_capacity(64 << 10, harness::connect(address, TIMEOUT)?)))
    }

    /// The reply's body, provided that it has this status and is no replay.
    pub fn call(&mut self, request: &Request, status: u16) -> anyhow::Result<Vec<u8>> {
        self.0.get_mut().write_all(request.0.as_bytes())?;
        let status_line = self.line()?;
        let (mut length, mut replayed) = (None, false);
        while let Some((name, value)) = self.line()?.split_once(':') {
            let is = |wanted: &str| name.eq_ignore_ascii_case(wanted);
            replayed |= is("idempotent-replayed");
            if is("content-length") {
                length = Some(value.trim().parse()?);
            }
        }
        let mut body = Vec::new();
        match length {
            Some(length) => self.read(length, &mut body)?,
            None => self.read_chunks(&mut body)?,
        }
        let right = status_line.get(9..12).and_then(|code| code.parse().ok()) == Some(status);
        ensure!(right, "wanted {status}, got {} {}", status_line.trim(), String::from_utf8_lossy(&body));
        ensure!(!replayed, "a request was answered with a replay");
        Ok(body)
    }

    fn read_chunks(&mut self, body: &mut Vec<u8>) -> anyhow::Result<()> {
        loop {
            let length = usize::from_str_radix(self.line()?.trim_end(), 16).context("a chunk has no length")?;
            self.read(length, body)?;
            self.line()?;
            if length == 0 {
                return Ok(());
            }
        }
    }

    fn read(&mut self, length: usize, body: &mut Vec<u8>) -> anyhow::Result<()> {
        let mut part = vec![0; length];
        self.0.read_exact(&mut part).context("the reply stopped short")?;
        body.append(&mut part);
        Ok(())
    }

    fn line(&mut self) -> anyhow::Result<String> {
        let mut line = String::new();
        let length = self.0.read_line(&mut line).with_context(|| format!("no answer within {TIMEOUT:?}"))?;
        ensure!(length > 0, "the server closed the connection");
        Ok(line)
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Shutdown, TcpListener};

    use super::*;

    fn answered_with(reply: &str) -> anyhow::Result<Vec<u8>> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let mut connection = Connection::open(listener.local_addr()?)?;
        let (mut server, _) = listener.accept()?;
        server.write_all(reply.as_bytes())?;
        server.shutdown(Shutdown::Write)?;
        connection.call(&Request::new("GET", "/", None, ""), 201)
    }

    #[test]
    fn a_body_is_read_by_its_length_or_in_chunks() {
        for rest in ["Content-Length: 3\r\n\r\nabc", "transfer-encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"]
        {
            assert_eq!(answered_with(&format!("HTTP/1.1 201 Created\r\n{rest}")).unwrap(), b"abc");
        }
    }

    #[test]
    fn anything_but_a_whole_fresh_reply_of_the_right_status_fails() {
        for (reply, cause) in [
            ("HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n", "wanted 201"),
            ("HTTP/1.1 201 Created\r\nidempotent-replayed: true\r\ncontent-length: 0\r\n\r\n", "replay"),
            ("HTTP/1.1 201 Created\r\ncontent-length: 9\r\n\r\nabc", "stopped short"),
            ("", "closed"),
        ] {
            assert!(answered_with(reply).unwrap_err().to_string().contains(cause), "{reply}");
        }
    }
}
