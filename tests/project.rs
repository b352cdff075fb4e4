//! A temporary folder with a pipeline in it, and the real program to run there.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cutflow_table::Frame;
use cutflow_table::read::ColumnarFile;
use cutflow_table::write::{Format, write};

pub struct Project {
    folder: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The stages with this status in the output of `--json`, sorted.
    pub fn stages(&self, status: &str) -> Vec<String> {
        let json = self.json();
        let stages = json["stages"].as_array().unwrap().iter().filter(|stage| stage["status"] == status);
        let mut names: Vec<String> = stages.map(|stage| stage["name"].as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    }
}

/// What `--trace` wrote.
pub struct Trace(pub serde_json::Value);

impl Trace {
    /// The names of the spans of one category, each with its count, as in `cut ×3, total`. They are sorted.
    pub fn spans(&self, category: &str) -> String {
        let mut counts = BTreeMap::new();
        for event in self.0["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == category) {
            *counts.entry(event["name"].as_str().unwrap()).or_insert(0) += 1;
        }
        let spell =
            |(name, count): (&str, usize)| if count == 1 { name.to_owned() } else { format!("{name} ×{count}") };
        Vec::from_iter(counts.into_iter().map(spell)).join(", ")
    }

    /// The tasks that ran.
    pub fn tasks(&self) -> String {
        self.spans("task")
    }
}

impl Project {
    /// A project whose `pipeline.yaml` is this text.
    pub fn new(pipeline: &str) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap() };
        project.write("pipeline.yaml", pipeline);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Writes a table in the format that the name's extension says.
    pub fn write_table(&self, name: &str, frame: &Frame) -> &Self {
        let mut bytes = Vec::new();
        write(&Format::of(name).unwrap(), frame.schema(), &mut [Ok(frame.clone())].into_iter(), &mut bytes).unwrap();
        self.write(name, bytes)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces text in `pipeline.yaml`.
    #[track_caller]
    pub fn edit(&self, from: &str, to: &str) -> &Self {
        let text = self.read("pipeline.yaml");
        assert!(text.contains(from), "the pipeline has no `{from}`");
        self.write("pipeline.yaml", text.replace(from, to))
    }

    /// The program with these arguments, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cutflow"));
        command.current_dir(self.folder.path()).args(arguments.split_whitespace()).env("NO_PROXY", "*");
        // No test uses the cache, the cluster or the keys of whoever runs it.
        let is_theirs =
            |name: &str| name.starts_with("AWS_") || (name.starts_with("CUTFLOW_") && name != "CUTFLOW_SIMD");
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_theirs(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.env("XDG_STATE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    pub fn cutflow(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// Runs `cutflow run`, which must succeed. Gives the stages that ran, sorted.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Vec<String> {
        self.cutflow(&format!("run --json {arguments}")).expect(0).stages("ran")
    }

    /// Runs a command, such as `run -S low=1`, which must succeed. Gives what it did.
    #[track_caller]
    pub fn traced(&self, arguments: &str) -> Trace {
        let file = tempfile::tempdir().unwrap();
        let path = file.path().join("trace.json");
        self.cutflow(&format!("{arguments} --trace {}", path.display())).expect(0);
        Trace(serde_json::from_slice(&fs::read(path).unwrap()).unwrap())
    }

    /// Runs `cutflow run`, which must be refused. Gives what it said.
    #[track_caller]
    pub fn refusal(&self, arguments: &str) -> String {
        let said = self.cutflow(&format!("run {arguments}")).expect(2).stderr;
        assert!(!said.contains("panicked") && !said.contains("internal error"), "{said}");
        said
    }

    /// An output as a frame. Options may follow its name.
    #[track_caller]
    pub fn table(&self, output: &str) -> Frame {
        self.cutflow(&format!("show pipeline.yaml {output} -o shown.parquet")).expect(0);
        read_table(&self.path("shown.parquet"))
    }

    /// An output as CSV. Options may follow its name.
    #[track_caller]
    pub fn csv(&self, output: &str) -> String {
        self.cutflow(&format!("show pipeline.yaml {output} -o shown.csv")).expect(0);
        self.read("shown.csv")
    }

    /// Every file under a folder, by its path from there.
    pub fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let (root, mut files) = (self.path(folder), BTreeMap::new());
        let mut folders = vec![root.clone()];
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else {
                    files.insert(path.strip_prefix(&root).unwrap().to_owned(), fs::read(&path).unwrap());
                }
            }
        }
        files
    }

    /// Asserts that cold runs publish the same bytes on any number of threads and any instruction set.
    #[track_caller]
    pub fn assert_same_bits(&self, arguments: &str) {
        let results = [(1, "avx512"), (8, "avx512"), (2, "avx2"), (3, "scalar")].map(|(jobs, simd)| {
            let folder = format!("{simd}-{jobs}");
            let mut command = self.command(&format!("run {arguments} -j{jobs} --out {folder} --cache cache-{folder}"));
            Outcome::of(command.env("CUTFLOW_SIMD", simd)).expect(0);
            (self.files(&folder), folder)
        });
        assert!(results[0].0.len() > 1, "nothing but the provenance is published");
        for (files, folder) in &results[1..] {
            for (name, bytes) in &results[0].0 {
                assert!(files.get(name) == Some(bytes), "{} differs under {folder}", name.display());
            }
        }
    }
}

pub fn read_table(path: &Path) -> Frame {
    let file = ColumnarFile::open(path, &Default::default()).unwrap().unwrap();
    let columns = file.schema().names().map(|name| file.column(name, 0..file.rows()).unwrap()).collect();
    Frame::from_columns(file.rows(), file.schema().clone(), columns)
}

/// A file of this repository.
pub fn repository(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// A real file. A test that uses one carries `#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]`.
pub fn test_data(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("CUTFLOW_TEST_DATA").expect("CUTFLOW_TEST_DATA names the real files")).join(name)
}

/// Under a shell that runs the tests in the background, Ctrl-C's signal is ignored, and so it is by their children.
pub fn ignores_interrupts() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:")).unwrap();
    u64::from_str_radix(mask.trim(), 16).unwrap() & 2 != 0
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
