//! What is remembered of files outside the cache, in one record for each folder of them.
//!
//! The records are read when first needed and written when the cache is closed. Of two runs that write one at once,
//! the later wins, which costs the other's files another reading.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Cache, Hash, Links, RECORDS, Stamp};

/// Each version of the program asks its own questions, so a file that never changes would gather them without end.
const MAX_ANSWERS: usize = 20_000;

#[derive(Default)]
pub struct Facts(Mutex<HashMap<PathBuf, Folder>>);

struct Folder {
    key: Hash,
    files: HashMap<OsString, Answers>,
    has_news: bool,
}

#[derive(Serialize, Deserialize)]
struct Answers {
    stamp: Stamp,
    by_question: HashMap<Hash, Vec<u8>>,
}

impl Cache {
    fn with_folder<T>(&self, path: &Path, work: impl FnOnce(&mut Folder, OsString) -> T) -> T {
        let place = path.parent().unwrap_or(Path::new(""));
        let mut folders = self.facts.0.lock();
        let folder = folders.entry(place.to_owned()).or_insert_with(|| {
            let resolved = Path::new(".").join(place).canonicalize().unwrap_or_else(|_| place.to_owned());
            let key = Hash::of_pieces(&[b"files in ", resolved.as_os_str().as_encoded_bytes()]);
            let files = self.read_record(RECORDS, key).and_then(|record| postcard::from_bytes(record.body()).ok());
            Folder { key, files: files.unwrap_or_default(), has_news: false }
        });
        work(folder, path.file_name().unwrap_or_default().to_owned())
    }

    pub(crate) fn recall_fact(&self, path: &Path, stamp: Stamp, question: Hash) -> Option<Vec<u8>> {
        self.with_folder(path, |folder, name| {
            let answers = folder.files.get(&name).filter(|answers| answers.stamp == stamp)?;
            answers.by_question.get(&question).cloned()
        })
    }

    pub(crate) fn learn_fact(&self, path: &Path, stamp: Stamp, question: Hash, answer: Vec<u8>) {
        self.with_folder(path, |folder, name| {
            let answers = folder.files.entry(name).or_insert_with(|| Answers { stamp, by_question: HashMap::new() });
            if answers.stamp != stamp || answers.by_question.len() >= MAX_ANSWERS {
                *answers = Answers { stamp, by_question: HashMap::new() };
            }
            answers.by_question.insert(question, answer);
            folder.has_news = true;
        });
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        for folder in self.facts.0.lock().values().filter(|folder| folder.has_news) {
            if let Ok(body) = postcard::to_stdvec(&folder.files) {
                // A cache that cannot be written still serves a run that is up to date.
                let _ = self.put_record(folder.key, &Links::default(), &body);
            }
        }
    }
}
