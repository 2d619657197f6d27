//! Whole requests, through the real routes, tasks and SQL. None may get a 5xx, and no query may scan a table that grows.

mod database;
mod machine;
mod player;

use std::{collections::BTreeSet, rc::Rc};

use once::web::{Paging, Route};

use self::{database::Database, machine::Machine, player::Player};
use crate::stories;

thread_local! {
    static DATABASES: [Rc<Database>; 2] = {
        let databases = [Database::new(), Database::new()];
        assert!(Player::new(Machine::new(&databases, 0)).play(&stories::all()[0]), "the first story was refused");
        databases.iter().for_each(|database| database.keep_changes());
        databases
    };
}

/// Returns whether every request was accepted, and the routes that accepted any.
fn play(script: &str) -> (bool, BTreeSet<String>) {
    DATABASES.with(|databases| {
        let machine = Machine::new(databases, 1);
        let accepted = Player::new(machine.clone()).play(script);
        databases.iter().for_each(|database| database.forget_changes());
        (accepted, machine.accepted.take())
    })
}

fn routes() -> impl Iterator<Item = &'static Route> {
    app::COMPONENTS.iter().flat_map(|(_, routes)| routes.iter().copied().flatten())
}

/// What a request stores must not trouble those who read the journal later.
pub fn requests(script: &[u8]) -> bool {
    play(&format!("{}\n> GET /v1/events\n> WAIT 0", String::from_utf8_lossy(script))).0
}

/// Those that accept no request of any story. Damage would hardly get past their first check.
pub fn routes_without_a_seed() -> Vec<String> {
    let accepted: BTreeSet<_> = stories::all().iter().flat_map(|story| play(story).1).collect();
    routes().map(|route| format!("{} {}", route.method, route.path)).filter(|it| !accepted.contains(it)).collect()
}

pub fn cursor_seeds() -> Vec<Vec<u8>> {
    ["1", "1-2", "alice"].map(Vec::from).into()
}

/// Gives it to every list in the stories, as it is and as the text inside a cursor.
pub fn cursor(input: &[u8]) -> bool {
    thread_local! {
        static LISTS: Vec<String> = {
            let stories = stories::all();
            let lists = stories.iter().flat_map(|story| stories::steps(story)).filter_map(|step| step.subject.strip_suffix("limit=1"));
            lists.filter(|list| !list.contains('@')).map(String::from).collect()
        };
    }
    let escaped: String = input.iter().map(|byte| format!("%{byte:02X}")).collect();
    let cursors = [escaped, Paging::text_cursor(&String::from_utf8_lossy(input))];
    let asks = |list| cursors.iter().map(move |cursor| format!("\n> GET {list}after={cursor}"));
    let script: String = LISTS.with(|lists| lists.clone().into_iter().flat_map(asks).collect());
    !play(&script).1.is_empty()
}
