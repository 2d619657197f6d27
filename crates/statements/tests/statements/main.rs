mod camt;
mod csv;
mod limits;
mod public_files;

use statements::{Options, Statement};

#[track_caller]
fn read(file: impl AsRef<[u8]>) -> Statement {
    statements::read(file.as_ref(), &Options::default()).unwrap()
}

#[track_caller]
fn refused(file: impl AsRef<[u8]>, place: &str, cause: &str) {
    let message = statements::read(file.as_ref(), &Options::default()).unwrap_err();
    assert!(message.starts_with(place) && message.contains(cause), "{message}");
}

fn amounts(statement: &Statement) -> Vec<i64> {
    statement.lines.iter().map(|line| line.amount).collect()
}

#[track_caller]
fn assert_notes(statement: &Statement, wanted: &[&str]) {
    let notes = &statement.notes;
    assert!(notes.len() == wanted.len() && notes.iter().zip(wanted).all(|(note, w)| note.contains(w)), "{notes:?}");
}
