//! Copies one database into another of either kind, in one transaction, and reads the copy back before committing it.

use anyhow::{Context, ensure};
use once::{
    ports::Sql,
    store::{Action, Cell, Migration, Mode, Value, Write},
};

use super::connection::Place;

const ROWS_A_PAGE: usize = 2_000;
const ROWS_A_REPORT: usize = 100 * ROWS_A_PAGE;
/// An app that has only been started writes to these.
const BOOKKEEPING: [&str; 5] = ["head", "tally", "activity", "tasks", "archive_cursors"];

struct Table {
    name: &'static str,
    columns: &'static [&'static str],
    /// The places of its primary key's columns.
    key: Vec<usize>,
}

/// From a database made for the purpose, so that no name in a statement comes from a file that we were given.
fn tables(migrations: &'static [Migration]) -> anyhow::Result<Vec<Table>> {
    let folder = tempfile::tempdir()?;
    let model = Place::file(&folder.path().join("model.db"));
    model.migrate(migrations)?;
    let model = model.begin(Mode::Read)?;
    let names = |query: &str| -> anyhow::Result<Vec<&'static str>> {
        let rows = model.execute(query, vec![])?.into_iter().flatten();
        rows.map(|name| Ok(&*String::from_value(name).map_err(anyhow::Error::msg)?.leak())).collect()
    };
    let table = |name| {
        let columns = names(&format!("SELECT name FROM pragma_table_info('{name}') ORDER BY cid"))?.leak();
        let key = names(&format!("SELECT name FROM pragma_table_info('{name}') WHERE pk > 0 ORDER BY pk"))?;
        Ok(Table {
            name,
            key: key.iter().filter_map(|part| columns.iter().position(|it| it == part)).collect(),
            columns,
        })
    };
    names("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name")?.into_iter().map(table).collect()
}

impl Table {
    /// The rows that follow one in the order of the key.
    fn page(&self, sql: &dyn Sql, after: Option<&Vec<Value>>) -> anyhow::Result<Vec<Vec<Value>>> {
        let key = self.key.iter().map(|at| self.columns[*at]).collect::<Vec<_>>().join(", ");
        let marks = (1..=self.key.len()).map(|number| format!("?{number}")).collect::<Vec<_>>().join(", ");
        let filter = after.map(|_| format!("WHERE ({key}) > ({marks})")).unwrap_or_default();
        let query = format!(
            "SELECT {} FROM {} {filter} ORDER BY {key} LIMIT {ROWS_A_PAGE}",
            self.columns.join(", "),
            self.name
        );
        Ok(sql.execute(&query, after.iter().flat_map(|row| self.key.iter().map(|at| row[*at].clone())).collect())?)
    }

    fn copy(&self, from: &dyn Sql, to: &dyn Sql) -> anyhow::Result<()> {
        to.execute(&format!("DELETE FROM {}", self.name), vec![])?;
        let (mut last, mut count) = (None, 0);
        loop {
            let rows = self.page(from, last.as_ref())?;
            if rows.is_empty() {
                break;
            }
            to.dialect().write(
                to,
                &mut once::store::Session::default(),
                vec![Write { table: self.name, columns: self.columns, action: Action::Insert, values: rows.concat() }],
            )?;
            ensure!(self.page(to, last.as_ref())? == rows, "the copy does not read back the same");
            count += rows.len();
            if count % ROWS_A_REPORT == 0 || rows.len() < ROWS_A_PAGE {
                println!("  {}: {count} rows copied and compared", self.name);
            }
            last = rows.into_iter().next_back();
        }
        Ok(())
    }
}

pub fn has_data(place: &Place, migrations: &'static [Migration]) -> anyhow::Result<bool> {
    let sql = place.begin(Mode::Read)?;
    for table in tables(migrations)?.iter().filter(|table| !BOOKKEEPING.contains(&table.name)) {
        if sql.dialect().has_table(&*sql, table.name)?
            && !sql.execute(&format!("SELECT {} FROM {} LIMIT 1", table.columns[0], table.name), vec![])?.is_empty()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Replaces all that `to` has, or on any failure nothing.
pub fn copy(from: &Place, to: &Place, migrations: &'static [Migration]) -> anyhow::Result<()> {
    let tables = tables(migrations)?;
    to.migrate(migrations)?;
    let (source, target) = (from.begin(Mode::Read)?, to.begin(Mode::Write)?);
    let version = source.execute("SELECT version FROM head", vec![]).context("it is not an Onceward database")?;
    let is_ours = version == [[Value::Integer(migrations.len() as i64)]];
    ensure!(
        is_ours,
        "the database has another format than this build's; use the `onceward` of the release that serves it"
    );
    for table in tables {
        table.copy(&*source, &*target).with_context(|| format!("cannot copy the table {}", table.name))?;
    }
    Ok(target.execute("COMMIT", vec![]).map(drop)?)
}
