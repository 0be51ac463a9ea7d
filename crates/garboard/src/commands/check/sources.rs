//! Where each source can be read again, for the lines and snippets of its findings.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use garboard_api::yaml::{self, MAX_SCANNED_BYTES};
use garboard_check::SourceId;

use super::archive::{self, Packing, Visitor};

/// Something that can be read more than once. Errors here are a cause and a next step.
#[derive(Clone, PartialEq, Eq)]
pub enum Input {
    File(PathBuf),
    /// All that a pipe gave, under its name.
    Stream(PathBuf, Rc<Vec<u8>>),
}

fn unreadable(cause: io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::NotFound => "there is no such file or folder; check the path".into(),
        _ => format!("it cannot be read: {cause}; check the path and its permissions"),
    }
}

fn within_limit(reader: impl Read, expected: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::with_capacity(expected);
    reader.take(MAX_SCANNED_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > MAX_SCANNED_BYTES { Err(yaml::Error::too_large_to_scan().to_string()) } else { Ok(bytes) }
}

impl Input {
    pub fn bytes(&self) -> Result<Rc<Vec<u8>>, String> {
        let path = match self {
            Self::File(path) => path,
            Self::Stream(_, bytes) => return Ok(Rc::clone(bytes)),
        };
        let file = File::open(path).map_err(unreadable)?;
        match usize::try_from(file.metadata().map_err(unreadable)?.len()) {
            Ok(size @ ..=MAX_SCANNED_BYTES) => within_limit(file, size + 1).map(Rc::new),
            _ => Err(yaml::Error::too_large_to_scan().to_string()),
        }
    }

    pub fn packing(&self) -> Result<Option<Packing>, String> {
        match self {
            Self::File(path) => Ok(Packing::of(&within_limit(File::open(path).map_err(unreadable)?.take(512), 512)?)),
            Self::Stream(_, bytes) => Ok(Packing::of(bytes.get(..512).unwrap_or(bytes))),
        }
    }

    pub fn visit(&self, packing: Packing, visitor: &mut dyn Visitor) -> Result<(), String> {
        match self {
            Self::File(path) => archive::visit(packing, File::open(path).map_err(unreadable)?, visitor),
            Self::Stream(_, bytes) => archive::visit(packing, Cursor::new(bytes.as_slice()), visitor),
        }
    }
}

/// What pipes have given, since they give it once.
#[derive(Default)]
pub struct Streams(BTreeMap<PathBuf, Rc<Vec<u8>>>);

impl Streams {
    pub fn input(&mut self, path: &Path) -> Result<Input, String> {
        let is_standard = path == Path::new("-");
        if !is_standard && path.is_file() {
            return Ok(Input::File(path.into()));
        }
        let bytes = match self.0.get(path) {
            Some(bytes) => Rc::clone(bytes),
            None if is_standard => within_limit(io::stdin(), 0)?.into(),
            None => within_limit(File::open(path).map_err(unreadable)?, 0)?.into(),
        };
        self.0.insert(path.into(), Rc::clone(&bytes));
        Ok(Input::Stream(path.into(), bytes))
    }

    pub fn whole(&mut self, path: &Path) -> Result<Rc<Vec<u8>>, String> {
        self.input(path)?.bytes()
    }
}

pub enum Source {
    Whole(Input),
    /// Of an archive, counting from 1 the entries that it offers.
    Entry(Input, usize),
    /// By Helm or Kustomize, or a file of a release.
    Made(Vec<u8>),
}

#[derive(Default)]
pub struct Sources(BTreeMap<SourceId, Source>);

impl Sources {
    pub fn add(&mut self, id: SourceId, source: Source) {
        self.0.insert(id, source);
    }

    pub fn get(&self, id: SourceId) -> Option<&Source> {
        self.0.get(&id)
    }

    /// One that has gone since is passed over: its findings then point at whole objects.
    pub fn read_again(&self, wanted: &BTreeSet<SourceId>, mut take: impl FnMut(SourceId, &[u8])) {
        let mut archives = Vec::<(&Input, BTreeMap<usize, SourceId>)>::new();
        for (id, source) in wanted.iter().filter_map(|id| Some((*id, self.get(*id)?))) {
            match (source, archives.last_mut()) {
                (Source::Made(bytes), _) => take(id, bytes),
                (Source::Whole(input), _) => input.bytes().iter().for_each(|bytes| take(id, bytes)),
                (Source::Entry(input, entry), Some((last, entries))) if *last == input => {
                    entries.extend([(*entry, id)])
                }
                (Source::Entry(input, entry), _) => archives.push((input, [(*entry, id)].into())),
            }
        }
        for (input, entries) in archives {
            if let Ok(Some(packing)) = input.packing() {
                drop(input.visit(packing, &mut Again { entries, entry: 0, take: &mut take }));
            }
        }
    }
}

struct Again<'a> {
    entries: BTreeMap<usize, SourceId>,
    entry: usize,
    take: &'a mut dyn FnMut(SourceId, &[u8]),
}

impl Visitor for Again<'_> {
    fn wants(&mut self, _: &str) -> bool {
        self.entry += 1;
        self.entries.contains_key(&self.entry)
    }

    fn take(&mut self, _: &str, bytes: Option<Vec<u8>>) -> ControlFlow<()> {
        if let Some((id, bytes)) = self.entries.remove(&self.entry).zip(bytes) {
            (self.take)(id, &bytes);
        }
        if self.entries.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
