//! Reads the pages of the manual.

use std::fs;

use celld_testbed::repository;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

/// Returns the text of a page, by its path in the repository.
pub fn read(page: &str) -> String {
    fs::read_to_string(repository().join(page)).unwrap()
}

/// Returns the content of each code block that is in this language.
pub fn code_blocks(markdown: &str, language: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut current: Option<String> = None;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) if &*name == language => {
                current = Some(String::new());
            }
            Event::Text(text) => current.iter_mut().for_each(|block| block.push_str(&text)),
            Event::End(TagEnd::CodeBlock) => blocks.extend(current.take()),
            _ => {}
        }
    }
    blocks
}
