//! Servers that cost next to nothing, since they share the cores with what is being measured.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

/// Gives each connection a thread, for as long as the benchmark runs.
fn listen(serve: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> anyhow::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for (stream, serve) in listener.incoming().flatten().zip(std::iter::repeat(serve)) {
            thread::spawn(move || stream.set_nodelay(true).and_then(|()| serve(stream)));
        }
    });
    Ok(address)
}

/// Answers 200 to anything.
pub struct Responder {
    pub url: String,
    calls: Arc<AtomicUsize>,
}

impl Responder {
    pub fn start(delay: Duration) -> anyhow::Result<Self> {
        let calls = Arc::new(AtomicUsize::new(0));
        let counted = calls.clone();
        let address = listen(move |stream| {
            let (mut reader, mut line, mut length) = (BufReader::new(stream), String::new(), 0);
            while reader.read_line(&mut line)? > 0 {
                if line == "\r\n" {
                    reader.read_exact(&mut vec![0; std::mem::take(&mut length)])?;
                    thread::sleep(delay);
                    counted.fetch_add(1, Relaxed);
                    reader.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}")?;
                } else if let Some(value) = line.strip_prefix("content-length:") {
                    length = value.trim().parse().map_err(io::Error::other)?;
                }
                line.clear();
            }
            Ok(())
        })?;
        Ok(Self { url: format!("http://{address}"), calls })
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Relaxed)
    }
}

/// Stands before a port on loopback, and adds a delay to each round trip. Returns its own port.
pub fn slow_link(port: u16, delay: Duration) -> anyhow::Result<u16> {
    let pass = |mut from: TcpStream, mut to: TcpStream, delay| {
        let mut bytes = vec![0; 1 << 20];
        while let Ok(count @ 1..) = from.read(&mut bytes) {
            thread::sleep(delay);
            to.write_all(&bytes[..count])?;
        }
        to.shutdown(Shutdown::Both)
    };
    let link = listen(move |near| {
        let far = TcpStream::connect(("127.0.0.1", port))?;
        far.set_nodelay(true)?;
        let back = (far.try_clone()?, near.try_clone()?);
        thread::spawn(move || pass(back.0, back.1, Duration::ZERO));
        pass(near, far, delay)
    });
    Ok(link?.port())
}
