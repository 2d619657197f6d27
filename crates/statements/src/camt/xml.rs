//! Walks a camt.053 document, and keeps only one part of a statement in memory at a time.

use quick_xml::{
    Reader,
    escape::resolve_xml_entity,
    events::{BytesRef, BytesStart, Event},
};

use crate::encoding::line_at;

/// Elements are searched and dropped recursively. The schema needs about fifteen levels.
const MAX_DEPTH: usize = 64;
/// Not counting the entries that have been read. An element takes far more memory than `<a/>` does.
const MAX_ELEMENTS: usize = 2_000_000;

#[derive(Default)]
pub struct Element {
    /// Without its namespace prefix.
    pub name: String,
    pub currency: Option<String>,
    pub children: Vec<Element>,
    text: String,
    offset: usize,
}

impl Element {
    pub fn text(&self) -> &str {
        self.text.trim()
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The first element at a path such as `BookgDt/Dt`.
    pub fn at(&self, path: &str) -> Option<&Element> {
        path.split('/').try_fold(self, |parent, name| parent.children.iter().find(|child| child.name == name))
    }

    /// The text at the first of the paths that has any.
    pub fn first_text(&self, paths: &[&str]) -> Option<&str> {
        paths.iter().filter_map(|path| self.at(path)).map(Element::text).find(|text| !text.is_empty())
    }
}

/// Visits the group header, each child of each `Stmt`, and then the emptied `Stmt`. An error gains the element's line.
pub fn walk(text: &str, mut visit: impl FnMut(Element) -> Result<(), String>) -> Result<(), String> {
    let fault = |offset, cause: &str| format!("line {}: {cause}", line_at(text, offset));
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Element> = Vec::new();
    let (mut elements, mut before_part) = (0, 0);
    loop {
        let offset = reader.buffer_position() as usize;
        let broken = |cause: &str| fault(offset, &format!("{cause}; download the statement again"));
        let malformed = |error: quick_xml::Error| {
            broken(&format!("the XML is malformed ({})", error.to_string().chars().take(200).collect::<String>()))
        };
        match reader.read_event().map_err(malformed)? {
            Event::Start(_) if open.len() == MAX_DEPTH => return Err(broken("the XML is nested too deeply")),
            Event::Start(_) if elements == MAX_ELEMENTS => {
                let cause = format!("over {MAX_ELEMENTS} elements are in one entry or outside all; send smaller files");
                return Err(fault(offset, &cause));
            }
            Event::Start(tag) => {
                before_part = if is_in_statement(&open) { elements } else { before_part };
                elements += 1;
                open.push(element(&tag, offset).map_err(malformed)?);
            }
            Event::End(_) => {
                let Some(closed) = open.pop() else { continue };
                let is_part = is_in_statement(&open);
                elements = if is_part && closed.name == "Ntry" { before_part } else { elements };
                match open.last_mut() {
                    Some(parent) if !is_part && !is_message(parent) => parent.children.push(closed),
                    Some(_) => {
                        let start = closed.offset;
                        visit(closed).map_err(|cause| fault(start, &cause))?;
                    }
                    None => {}
                }
            }
            Event::Text(text) => append(&mut open, &text),
            Event::CData(text) => append(&mut open, &text),
            Event::GeneralRef(reference) => {
                append(&mut open, &character(&reference).ok_or_else(|| broken("the XML uses an unknown entity"))?);
            }
            Event::DocType(_) => {
                return Err(fault(offset, "camt.053 has no DOCTYPE; send the statement as the bank issued it"));
            }
            Event::Eof if open.is_empty() => return Ok(()),
            Event::Eof => return Err(broken("the file is cut short")),
            _ => {}
        }
    }
}

fn is_in_statement(open: &[Element]) -> bool {
    matches!(open, [.., message, parent] if parent.name == "Stmt" && is_message(message))
}

fn is_message(element: &Element) -> bool {
    element.name.starts_with("BkToCstmrStmt")
}

fn element(tag: &BytesStart, offset: usize) -> Result<Element, quick_xml::Error> {
    let currency = tag.try_get_attribute("Ccy")?.map(|attribute| attribute.value.trim().to_owned());
    Ok(Element { name: tag.local_name().into_inner().to_owned(), currency, offset, ..Element::default() })
}

fn append(open: &mut [Element], text: &str) {
    // What follows a child is only indentation.
    if let Some(element) = open.last_mut().filter(|element| element.children.is_empty()) {
        element.text.push_str(text);
    }
}

fn character(reference: &BytesRef) -> Option<String> {
    let numbered = reference.resolve_char_ref().ok()?;
    numbered.map(String::from).or_else(|| resolve_xml_entity(reference).map(String::from))
}
