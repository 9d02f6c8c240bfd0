//! IR files in a database, and diagnostics about them as text.

use std::io::Read;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Snippet};
use anyhow::{Context, Result, ensure};
use wavec_analysis::db::{Database, SourceFile, TextRange};
use wavec_codegen::link::Module;
use wavec_codegen::module::{self, Format, Problem, Program, Settings};

use crate::failure::{self, Failure};

/// Later errors mostly follow from earlier ones.
const MOST_SHOWN: usize = 20;
/// The bytes that are shown on each side of a span's start.
const CONTEXT_BYTES: usize = 400;

pub struct Sources {
    /// Freeing it would only delay the exit.
    pub db: ManuallyDrop<Database>,
    pub paths: Vec<PathBuf>,
    pub files: Vec<SourceFile>,
}

/// Reads a file, or standard input for `-`.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let limit = SourceFile::MAX_BYTES as u64;
    let mut read = || {
        if path == Path::new("-") {
            return std::io::stdin().take(limit + 1).read_to_end(&mut bytes).map(|size| size as u64);
        }
        let file = std::fs::File::open(path)?;
        let size = file.metadata()?.len();
        if size > limit {
            return Ok(size);
        }
        bytes.reserve_exact(size as usize + 1);
        file.take(limit + 1).read_to_end(&mut bytes).map(|size| size as u64)
    };
    let size = read().with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        !bytes.starts_with(b"BC\xc0\xde"),
        "{} is bitcode; turn it into text with llvm-dis",
        path.display()
    );
    let text = decode(bytes);
    ensure!(size.max(text.len() as u64) <= limit, "{} has more than {} MiB", path.display(), limit >> 20);
    Ok(text)
}

pub fn decode(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

impl Sources {
    /// The files cannot be edited afterwards.
    pub fn load(paths: &[PathBuf]) -> Result<Sources> {
        Sources::load_with(paths, |db, text| SourceFile::load_fixed(db, text))
    }

    pub fn load_editable(paths: &[PathBuf]) -> Result<Sources> {
        Sources::load_with(paths, |db, text| SourceFile::load(db, text))
    }

    fn load_with(paths: &[PathBuf], load: fn(&mut Database, String) -> SourceFile) -> Result<Sources> {
        let mut db = ManuallyDrop::new(Database::default());
        let files = paths.iter().map(|path| Ok(load(&mut db, read_text(path)?))).collect::<Result<_>>()?;
        Ok(Sources { db, paths: paths.to_vec(), files })
    }

    pub fn program(&self, settings: Settings) -> Program {
        Program::create(&*self.db, self.files.clone(), settings)
    }

    /// Parses and verifies the files, and shows what is wrong. No `jobs` means all cores.
    pub fn check(&self, jobs: usize) -> Result<()> {
        self.report(&module::check(&self.db, &self.files, jobs))
    }

    /// Compiles the program, and shows what is wrong.
    pub fn build(&self, program: Program, format: Format, jobs: usize) -> Result<Module<'_>> {
        let build = module::build(&self.db, program, format, jobs);
        self.report(&build.problems)?;
        Ok(build.module.ok_or(Failure::Reported)?)
    }

    /// The file's name in messages.
    pub fn name(&self, file: SourceFile) -> String {
        let path = self.files.iter().position(|&own| own == file).map(|index| &self.paths[index]);
        path.filter(|&path| path != Path::new("-"))
            .map_or("<stdin>".into(), |path| path.display().to_string())
    }

    /// Shows the problems, and fails if one is an error.
    pub fn report(&self, problems: &[Problem]) -> Result<()> {
        let (errors, warnings): (Vec<_>, Vec<_>) =
            problems.iter().partition(|problem| problem.diagnostic.is_error());
        errors.iter().chain(&warnings).take(MOST_SHOWN).for_each(|problem| self.show(problem));
        if problems.len() > MOST_SHOWN {
            let more = format!("{} more are not shown", problems.len() - MOST_SHOWN);
            failure::show(&[Group::with_title(Level::NOTE.primary_title(more))]);
        }
        match errors.iter().map(|problem| problem.is_internal).max() {
            Some(true) => Err(Failure::Internal.into()),
            Some(false) => Err(Failure::Reported.into()),
            None => Ok(()),
        }
    }

    fn show(&self, Problem { file, diagnostic, .. }: &Problem) {
        let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
        let mut groups = vec![Group::with_title(level.primary_title(&diagnostic.message))];
        let notes = diagnostic.notes.iter();
        groups.extend(notes.clone().map(|(_, note)| Group::with_title(Level::NOTE.primary_title(note))));
        let spans = [Some(diagnostic.span)].into_iter().chain(notes.map(|note| note.0));
        let with_source = |(group, span): (_, Option<TextRange>)| match file.zip(span) {
            Some((file, span)) => self.with_source(group, file, span),
            None => group,
        };
        failure::show(&groups.into_iter().zip(spans).map(with_source).collect::<Vec<_>>());
    }

    /// Adds the first line of the span.
    fn with_source<'a>(&'a self, group: Group<'a>, file: SourceFile, span: TextRange) -> Group<'a> {
        let (text, at) = (file.text(&*self.db), usize::from(span.start()));
        let start = text[..at].rfind('\n').map_or(0, |before| before + 1);
        let end = text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length);
        let end = end.min(text.ceil_char_boundary(at + CONTEXT_BYTES));
        let marked = AnnotationKind::Primary.span(at - start..usize::from(span.end()).min(end) - start);
        let line = file.line_of(&*self.db, span.start()) as usize + 1;
        group.element(
            Snippet::source(&text[start..end]).path(self.name(file)).line_start(line).annotation(marked),
        )
    }
}
