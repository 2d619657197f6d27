//! Standard error, written once for all the requests that end together.

use std::{cell::RefCell, io::Write, rc::Rc};

#[derive(Default)]
pub struct Log(Rc<RefCell<String>>);

impl Log {
    pub fn add(&self, line: &str) {
        if self.0.borrow().is_empty() {
            let unwritten = self.0.clone();
            crate::tasks::spawn(async move {
                wit_bindgen::yield_async().await;
                // Each write stays within WASI's limit for one, so that lines from several instances do not mix.
                for lines in unwritten.take().split_inclusive('\n').collect::<Vec<_>>().chunks(LINES_A_WRITE) {
                    // A closed log must not fail a request.
                    let _ = std::io::stderr().write_all(lines.concat().as_bytes());
                }
            });
        }
        self.0.borrow_mut().extend([line, "\n"]);
    }
}

const LINES_A_WRITE: usize = 16;
