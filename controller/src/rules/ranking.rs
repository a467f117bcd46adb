//! Ranking short texts against a query, with BM25 over stemmed words.

use std::collections::HashSet;
use std::sync::LazyLock;

use bm25::{DefaultTokenizer, EmbedderBuilder, Language, Scorer, Tokenizer};

/// A long prompt says what it is about at its start.
const QUERY_LENGTH: usize = 4000;

/// The stems of the words of `text` that carry meaning.
pub fn stems(text: &str) -> Vec<String> {
    static TOKENIZER: LazyLock<DefaultTokenizer> = LazyLock::new(|| DefaultTokenizer::new(Language::English));
    TOKENIZER.tokenize(&text.replace('_', " "))
}

/// For text that has been through [`stems`] already.
#[derive(Default)]
struct Stemmed;

impl Tokenizer for Stemmed {
    fn tokenize(&self, text: &str) -> Vec<String> {
        text.split_whitespace().map(str::to_owned).collect()
    }
}

pub struct Document {
    /// Its words count twice.
    pub title: String,
    pub text: String,
}

/// How well one document fits.
#[derive(Clone, Debug, Default)]
pub struct Hit {
    /// 0 if it shares no word with the query.
    pub score: f64,
    /// The query's words that are in its title, as the query spells them.
    pub in_title: Vec<String>,
    /// Those that are only in its text.
    pub in_text: Vec<String>,
}

impl Hit {
    /// One word somewhere in a description is mostly chance.
    pub fn is_telling(&self) -> bool {
        !self.in_title.is_empty() || self.in_text.len() > 1
    }

    pub fn reasons(&self) -> impl Iterator<Item = String> {
        let parts = [("name", &self.in_title), ("description", &self.in_text)];
        parts
            .into_iter()
            .filter(|(_, words)| !words.is_empty())
            .map(|(part, words)| format!("{part}: {}", words.join(", ")))
    }
}

/// One hit for each document, in their order.
pub fn rank(query: &str, documents: impl Iterator<Item = Document>) -> Vec<Hit> {
    let (query, mut seen) = (&query[..query.floor_char_boundary(QUERY_LENGTH)], HashSet::new());
    let spelled = query
        .split(|letter: char| letter.is_whitespace() || "-/_".contains(letter))
        .map(|word| word.trim_matches(|letter: char| !letter.is_alphanumeric()));
    let words = spelled.flat_map(|word| stems(word).into_iter().map(move |stem| (stem, word)));
    let words: Vec<_> = words.filter(|(stem, _)| seen.insert(stem.clone())).collect();
    let documents: Vec<_> = documents.map(|document| [stems(&document.title), stems(&document.text)]).collect();
    let corpus: Vec<_> = documents.iter().map(|[title, text]| [&title[..], title, text].concat().join(" ")).collect();
    let corpus: Vec<_> = corpus.iter().map(String::as_str).collect();
    let (embedder, mut scorer) =
        (EmbedderBuilder::<u64, _>::with_tokenizer_and_fit_to_corpus(Stemmed, &corpus).build(), Scorer::new());
    corpus.iter().enumerate().for_each(|(index, text)| scorer.upsert(&index, embedder.embed(text)));
    let mut hits = vec![Hit::default(); documents.len()];
    for found in scorer.matches(&embedder.embed(&Vec::from_iter(words.iter().map(|(stem, _)| stem.as_str())).join(" ")))
    {
        let ([title, text], hit) = (&documents[found.id], &mut hits[found.id]);
        hit.score = found.score.into();
        for (stem, word) in words.iter().filter(|(stem, _)| title.contains(stem) || text.contains(stem)) {
            let list = if title.contains(stem) { &mut hit.in_title } else { &mut hit.in_text };
            list.extend((!list.iter().any(|known| known == word)).then(|| (*word).to_owned()));
        }
    }
    hits
}
