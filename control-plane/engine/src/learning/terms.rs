//! The words by which a lesson is found, and by which two are known to say the same.

use std::collections::{BTreeMap, BTreeSet};

use rust_stemmers::{Algorithm, Stemmer};

const MAX_TERM_CHARS: usize = 40;
/// BM25's usual constants, and the length of a usual lesson.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
const USUAL_LENGTH: f64 = 12.0;
/// The least share of a text's terms that its near-duplicate has.
const NEARLY_ALL: f64 = 0.7;

const FILLERS: &str = "a always an and are as at be been by can do does for has have i in is it its make must of on or \
    our please s should so sure that the their then there these they this those was we were will with you your";
/// They turn a sentence round.
const NEGATIONS: &str = "avoid cannot except never no nor not only stop unless without";
/// With these, the order of the words is their meaning.
const RELATIONS: &str = "after before from if instead into not over rather than to until when";

/// The stems of a text's words, in order.
#[derive(Debug, Clone, PartialEq)]
pub struct Terms(Vec<String>);

/// That a lesson has a term.
#[derive(Debug, Clone, PartialEq)]
pub struct Posting {
    pub term: String,
    pub lesson: String,
    /// How many terms that has.
    pub length: u32,
}

impl Terms {
    pub fn of(text: &str) -> Self {
        let stemmer = Stemmer::create(Algorithm::English);
        let text = text.to_lowercase().replace('’', "'").replace("n't", " not");
        let words = text.split(|character: char| !character.is_alphanumeric()).flat_map(pieces_of);
        let telling = words.filter(|word| !word.is_empty() && !is_among(FILLERS, word));
        let stem = |word: String| if is_grammar(&word) { word } else { stemmer.stem(&word).into_owned() };
        Self(telling.map(|word| format!("{:.MAX_TERM_CHARS$}", stem(word))).collect())
    }

    /// Those that say what it is about, each once and in order.
    pub fn keywords(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        self.0.iter().map(String::as_str).filter(|term| !is_grammar(term) && seen.insert(*term)).collect()
    }

    /// One may add a few words to the other. To merge two that differ in a word would lose one of them.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        let mut both = [self, other].map(|terms| terms.0.iter().collect::<BTreeSet<_>>());
        both.sort_by_key(BTreeSet::len);
        let [fewer, more] = both;
        let changes_the_sense = |term: &&String| is_among(NEGATIONS, term) || term.contains(char::is_numeric);
        let is_near = fewer.is_subset(&more) && fewer.len() as f64 >= NEARLY_ALL * more.len() as f64;
        let order = |terms: &Self| terms.0.iter().filter(|term| fewer.contains(term)).cloned().collect::<Vec<_>>();
        let order_matters = more.iter().any(|term| is_grammar(term));
        is_near && !more.difference(&fewer).any(changes_the_sense) && (!order_matters || order(self) == order(other))
    }
}

/// BM25, by lesson. `postings` are all those of a query's keywords, among `lessons`.
pub fn relevance(postings: &[Posting], lessons: u64) -> BTreeMap<&str, f64> {
    let mut frequencies = BTreeMap::<_, f64>::new();
    for posting in postings {
        *frequencies.entry(&posting.term).or_default() += 1.0;
    }
    let mut scores = BTreeMap::new();
    for Posting { term, lesson, length } in postings {
        let rarity = (((lessons as f64 - frequencies[term]).max(0.0) + 0.5) / (frequencies[term] + 0.5)).ln_1p();
        let dilution = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * f64::from(*length) / USUAL_LENGTH;
        *scores.entry(lesson.as_str()).or_default() += rarity * (SATURATION + 1.0) / (1.0 + SATURATION * dilution);
    }
    scores
}

/// Chinese and Japanese have no spaces, so each pair of their characters stands for a word.
fn pieces_of(word: &str) -> Vec<String> {
    let is_unspaced = |character: &char| ('\u{3040}'..='\u{9fff}').contains(character);
    let characters: Vec<_> = word.chars().collect();
    let runs = characters.chunk_by(|one, next| is_unspaced(one) == is_unspaced(next));
    runs.flat_map(|run| run.windows(if is_unspaced(&run[0]) { run.len().min(2) } else { run.len() }))
        .map(String::from_iter)
        .collect()
}

fn is_grammar(word: &str) -> bool {
    is_among(NEGATIONS, word) || is_among(RELATIONS, word)
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_in_its_other_forms() {
        assert_eq!(Terms::of("Don't verify the Webhooks' signatures").keywords(), ["verifi", "webhook", "signatur"]);
        assert_eq!(Terms::of("verifying a webhook_signature").keywords(), ["verifi", "webhook", "signatur"]);
        assert_eq!(Terms::of("先验证webhook").keywords(), ["先验", "验证", "webhook"]);
    }

    #[test]
    fn only_what_says_the_same_is_a_duplicate() {
        let is_same = |one, other| Terms::of(one).says_the_same_as(&Terms::of(other));
        let lesson = "Verify webhook signatures against the raw request body.";
        assert!(is_same(lesson, "Always verify a webhook's signature against the raw body"));
        assert!(is_same(lesson, "Against the raw request body, verify webhook signatures!"));
        assert!(!is_same(lesson, "Never verify webhook signatures against the raw request body."));
        assert!(!is_same(lesson, "Don’t verify webhook signatures against the raw request body."));
        assert!(!is_same(lesson, "Verify webhook signatures against the parsed request body."));
        assert!(!is_same(lesson, "Verify signatures."));
        assert!(!is_same("Use pnpm instead of npm.", "Use npm instead of pnpm."));
        assert!(!is_same("Retry failed uploads quietly.", "Retry failed uploads quietly, 3."));
    }

    #[test]
    fn a_rare_word_counts_for_more_than_a_common_one() {
        let posting = |(term, lesson): (&str, &str)| Posting { term: term.into(), lesson: lesson.into(), length: 10 };
        let postings = [("test", "a"), ("test", "b"), ("test", "c"), ("webhook", "c"), ("webhook", "d")].map(posting);
        let scores = relevance(&postings, 4);
        assert!(scores["c"] > scores["d"] && scores["d"] > scores["a"] && scores["a"] > 0.0, "{scores:?}");
    }
}
