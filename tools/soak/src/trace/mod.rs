//! Runs the host under strace, and reads what it wrote.
//!
//! strace stops a thread while it notes the start or the end of a call. So if one call's end is on an earlier line than
//! another's start, the first had really ended before the second began.

pub mod locks;
pub mod replies;

use std::{collections::HashMap, fs, process::Command};

use harness::{Server, project_dir};
use tempfile::NamedTempFile;

pub const NEED: &str = "strace, and leave to trace a child";

pub struct Tracer(NamedTempFile);

impl Tracer {
    /// From the server's next start. `None` if strace cannot run here.
    pub fn attach(server: &mut Server, calls: &str, text_bytes: usize) -> anyhow::Result<Option<Self>> {
        let file = tempfile::Builder::new().prefix("trace-").tempfile_in(project_dir().join("target"))?;
        let options = format!("-f --seccomp-bpf -qq -y -e signal=none -e trace={calls} -s {text_bytes} -o");
        let options: Vec<_> = options.split(' ').map(String::from).chain([file.path().display().to_string()]).collect();
        if !Command::new("strace").args(&options).arg("true").output().is_ok_and(|trial| trial.status.success()) {
            return Ok(None);
        }
        server.wrapper = ["strace".into()].into_iter().chain(options).collect();
        Ok(Some(Self(file)))
    }

    pub fn text(&self) -> anyhow::Result<String> {
        Ok(fs::read_to_string(self.0.path())?)
    }
}

#[derive(Debug, PartialEq)]
pub struct Call<'a> {
    name: &'a str,
    /// The last part of the path of its first argument.
    file: &'a str,
    /// Those after the first.
    arguments: &'a str,
    /// Lines of the trace, from 1.
    began: usize,
    /// `None` if it failed, or had not ended.
    succeeded: Option<usize>,
}

/// In the order that they began.
pub fn parse(text: &str) -> Vec<Call<'_>> {
    let (mut calls, mut unfinished) = (Vec::<Call>::new(), HashMap::<&str, usize>::new());
    for (line, number) in text.lines().zip(1..) {
        let Some((thread, rest)) = line.split_once(' ') else { continue };
        let is_unfinished = line.ends_with("<unfinished ...>");
        let result = line.rsplit_once(" = ").filter(|_| !is_unfinished);
        let succeeded = result.filter(|(_, result)| result.starts_with(|it: char| it.is_ascii_digit())).map(|_| number);
        if rest.trim_start().starts_with("<... ") {
            if let Some(index) = unfinished.remove(thread) {
                calls[index].succeeded = succeeded;
            }
        } else if let Some((name, rest)) = rest.trim_start().split_once('(')
            && let Some((descriptor, arguments)) = rest.split_once('>')
        {
            unfinished.extend(is_unfinished.then_some((thread, calls.len())));
            let file = descriptor.rsplit(['/', '<']).next().unwrap_or_default();
            calls.push(Call { name, file, arguments, began: number, succeeded });
        }
    }
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_joined_to_its_end_across_other_threads() {
        let trace = "7  fsync(3</s/a-wal> <unfinished ...>\n\
            8  write(4<socket:[9]>, \"x = 1\", 5 <unfinished ...>\n\
            9  fsync(5</s/b>) = -1 EIO (Input/output error)\n\
            7  <... fsync resumed>)   = 0";
        let calls: Vec<_> =
            parse(trace).iter().map(|call| (call.name, call.file, call.began, call.succeeded)).collect();
        assert_eq!(calls, [("fsync", "a-wal", 1, Some(4)), ("write", "socket:[9]", 2, None), ("fsync", "b", 3, None)]);
    }
}
