//! Prints a statement's lines, and its notes on standard error: `cargo run -p statements --example read FILE`.

use std::process::ExitCode;

use statements::{Line, Options};

fn main() -> ExitCode {
    let file = std::env::args().nth(1).ok_or("name the file to read".to_owned());
    let bytes = file.and_then(|file| std::fs::read(file).map_err(|error| error.to_string()));
    match bytes.and_then(|bytes| statements::read(&bytes, &Options::default())) {
        Ok(statement) => {
            for Line { booked_on, account, amount, asset, returned, text, .. } in statement.lines {
                println!("{booked_on}\t{}\t{amount}\t{asset}\t{returned}\t{text}", account.unwrap_or_default());
            }
            statement.notes.iter().for_each(|note| eprintln!("{note}"));
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}
