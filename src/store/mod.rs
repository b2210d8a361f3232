//! Record storage in git: a grow-only set of records, read as the union of the local and fetched
//! refs.

mod artifact_search;
mod change_index;
mod discovery;
mod finding_index;
mod former_keys;
pub(crate) mod index;
mod invalid_lines;
pub(crate) mod layout;
mod learnings;
mod missing_records;
mod note_paths;
mod notes;
mod notes_view;
mod purge;
pub(crate) mod recovery;
mod rejection_index;
mod scan;
mod task_summaries;
mod tasks;
mod transfer;
mod write;

pub(crate) use change_index::ChangeIndex;
pub(crate) use finding_index::IndexedFinding;
pub(crate) use layout::Namespace;
pub(crate) use task_summaries::TaskSummary;
pub(crate) use transfer::{Destination, PublishBatch, PublishOutcome};
pub(crate) use write::{Edit, Edits};

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use bstr::ByteSlice;

use crate::error::{Error, Result};
use crate::files::cache::CacheFile;
use crate::git::Repo;
use crate::model::ids::{BlobId, CommitId, RecordId, TreeId};
use crate::model::record::{Body, FORMAT_VERSION, Origin, Record, Records, Statement};
use crate::trust::{Holder, Keyring, MachineKey, RecordError, Signers, keygen};
use crate::{env, files, parallel, secrets};
use note_paths::find_note_blobs;

/// The maximum size of a record file that is read.
const MAX_RECORD_FILE_BYTES: u64 = 64 << 20;

/// The tip of one ref of a namespace, either the local ref or a fetched one.
#[derive(Clone, Debug)]
pub(crate) struct RefTip {
    /// The full ref name.
    pub name: String,
    /// The commit that the ref points to.
    pub commit: CommitId,
    /// The tree of `commit`.
    pub tree: TreeId,
}

type VerifyResult = Result<Rc<Record>, RecordError>;

/// The record store of a repository.
pub(crate) struct Store {
    repo: Rc<Repo>,
    keyring: RefCell<Keyring>,
    key: OnceCell<MachineKey>,
    /// Whether this clone's own records are trusted although their key is not listed.
    is_own_key_trusted: Cell<bool>,
    ref_tips: RefCell<HashMap<Namespace, Vec<RefTip>>>,
    /// Commits to read in addition to the tips of the clone's refs.
    extra_tips: RefCell<Vec<(Namespace, CommitId)>>,
    /// Cached verification results by line, because signature verification dominates the cost of
    /// reading.
    verified_lines: RefCell<HashMap<Vec<u8>, VerifyResult>>,
    warnings: RefCell<Vec<String>>,
}

impl Store {
    /// Opens the store, trusting this machine's key and `signers`.
    pub(crate) fn new(repo: Rc<Repo>, signers: Signers) -> Result<Self> {
        let key = MachineKey::load()?;
        Ok(Self {
            repo,
            keyring: RefCell::new(Keyring {
                own_key: key.as_ref().map(MachineKey::public_key),
                signers,
            }),
            key: key.map_or_else(OnceCell::new, OnceCell::from),
            is_own_key_trusted: Cell::new(true),
            ref_tips: RefCell::default(),
            extra_tips: RefCell::default(),
            verified_lines: RefCell::default(),
            warnings: RefCell::default(),
        })
    }

    /// The repository.
    pub(crate) fn repo(&self) -> &Repo {
        &self.repo
    }

    /// The trusted keys.
    pub(crate) fn keyring(&self) -> std::cell::Ref<'_, Keyring> {
        self.keyring.borrow()
    }

    /// Sets whether this machine's key is trusted without being listed. A server passes `false`.
    pub(crate) fn set_own_key_trusted(&self, is_trusted: bool) {
        self.is_own_key_trusted.set(is_trusted);
        self.keyring.borrow_mut().own_key =
            self.key.get().filter(|_| is_trusted).map(MachineKey::public_key);
        self.verified_lines.take();
    }

    /// Returns the cache `name`, whose value is valid only for `inputs` and the current trusted keys.
    pub(crate) fn open_cache(&self, name: &str, inputs: &str) -> CacheFile {
        let trust = (self.keyring(), self.is_own_key_trusted.get());
        self.repo.open_cache(name, &format!("{trust:?}\n{inputs}"))
    }

    /// Queues `warning` for the user, unless it is already queued.
    pub(crate) fn add_warning(&self, warning: String) {
        let mut warnings = self.warnings.borrow_mut();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Returns and clears the queued warnings.
    pub(crate) fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// Clears the cached ref tips, so that the next read sees concurrent writes.
    pub(crate) fn invalidate_ref_tips(&self) {
        self.ref_tips.take();
    }

    /// Also reads records from `tips`. A server uses this for the refs that it hosts.
    pub(crate) fn set_extra_tips(&self, tips: Vec<(Namespace, CommitId)>) {
        self.extra_tips.replace(tips);
        self.invalidate_ref_tips();
    }

    /// Returns the ref tips of `namespace`, with the local one first.
    pub(crate) fn list_ref_tips(&self, namespace: Namespace) -> Result<Vec<RefTip>> {
        if self.ref_tips.borrow().is_empty() {
            let refs = self
                .repo
                .list_refs(layout::ROOT_REF_PREFIX)
                .map_err(|error| error.or_hint("run `git harmonia doctor --fix`"))?;
            let mut tips_by_namespace = HashMap::new();
            for namespace in Namespace::PUBLISHED.into_iter().chain([Namespace::Journal]) {
                let read_ref_tip = |(name, commit): &(String, CommitId)| {
                    let tree = self.repo.read_tree_id(*commit).map_err(|error| {
                        Error::indeterminate(format!("{name} is damaged: {error}"))
                            .with_source(error)
                            .hint("run `git harmonia doctor --fix`")
                    })?;
                    Ok(RefTip { name: name.clone(), commit: *commit, tree })
                };
                let mut extra_tips = self.extra_tips.borrow().clone();
                extra_tips.retain(|(tip_namespace, _)| *tip_namespace == namespace);
                let extra_tips: Vec<_> =
                    extra_tips.into_iter().map(|(_, tip)| (namespace.remote_ref(), tip)).collect();
                let ref_tips = refs
                    .iter()
                    .filter(|(name, _)| namespace.matches_ref(name))
                    .chain(&extra_tips)
                    .map(read_ref_tip);
                tips_by_namespace.insert(namespace, ref_tips.collect::<Result<_>>()?);
            }
            self.ref_tips.replace(tips_by_namespace);
        }
        Ok(self.ref_tips.borrow()[&namespace].clone())
    }

    /// Returns the tip of the ref `name` in `namespace`.
    pub(crate) fn find_ref_tip(&self, namespace: Namespace, name: &str) -> Result<Option<RefTip>> {
        Ok(self.list_ref_tips(namespace)?.into_iter().find(|ref_tip| ref_tip.name == name))
    }

    /// Returns the files that store `path` in `tree`. For a note, `path` is the id of the annotated
    /// tree.
    fn find_blobs(
        &self,
        namespace: Namespace,
        tree: TreeId,
        path: &str,
    ) -> Result<Vec<(String, BlobId)>> {
        if namespace == Namespace::Notes {
            return find_note_blobs(&self.repo, tree, path);
        }
        let blob = self.repo.find_entry(tree, path)?.and_then(|entry| entry.blob_id());
        Ok(blob.map(|blob| (path.to_owned(), blob)).into_iter().collect())
    }

    /// Returns the distinct non-blank lines of `path` in `trees`.
    fn read_lines(
        &self,
        namespace: Namespace,
        trees: &[TreeId],
        path: &str,
    ) -> Result<Vec<Vec<u8>>> {
        let (mut lines, mut seen_lines, mut seen_blobs) =
            (Vec::new(), HashSet::new(), HashSet::new());
        for &tree in trees {
            for (_, blob) in self
                .find_blobs(namespace, tree, path)?
                .into_iter()
                .filter(|(_, blob)| seen_blobs.insert(*blob))
            {
                let bytes = self
                    .repo
                    .read_blob_with_limit(blob, MAX_RECORD_FILE_BYTES)?
                    .ok_or_else(|| {
                        files::size_limit_error(
                            format_args!("the file of records at {path}"),
                            MAX_RECORD_FILE_BYTES,
                        )
                    })?;
                let new_lines = bytes
                    .lines()
                    .filter(|line| !line.trim().is_empty() && seen_lines.insert(line.to_vec()));
                lines.extend(new_lines.map(<[u8]>::to_vec));
            }
        }
        Ok(lines)
    }

    /// Returns the records in `path` from the local and all fetched refs, including untrusted
    /// records.
    pub(crate) fn read_records(&self, namespace: Namespace, path: &str) -> Result<Records> {
        let trees: Vec<_> =
            self.list_ref_tips(namespace)?.iter().map(|ref_tip| ref_tip.tree).collect();
        self.read_records_in_trees(namespace, &trees, path)
    }

    /// Returns the records in `path` from the local ref only.
    pub(crate) fn read_local_records(&self, namespace: Namespace, path: &str) -> Result<Records> {
        let local = self.find_ref_tip(namespace, &namespace.local_ref())?;
        self.read_records_in_trees(namespace, local.map(|ref_tip| ref_tip.tree).as_slice(), path)
    }

    /// Returns the records in `path` from `trees`. An invalid line is skipped with a warning.
    pub(crate) fn read_records_in_trees(
        &self,
        namespace: Namespace,
        trees: &[TreeId],
        path: &str,
    ) -> Result<Records> {
        let start_time = Instant::now();
        let lines = self.read_lines(namespace, trees, path)?;
        let records: Records =
            lines.into_iter().filter_map(|line| self.verify_line(line, path)).collect();
        tracing::debug!(?namespace, path, record_count = records.len(), duration = ?start_time.elapsed(), "read records");
        self.mark_former_records(namespace, path, records)
    }

    /// Verifies the signatures of `lines` in parallel and caches the results for `verify_line`.
    fn preverify_lines<'l>(&self, lines: impl Iterator<Item = &'l Vec<u8>>) {
        let (keyring, mut verified_lines) = (&*self.keyring(), self.verified_lines.borrow_mut());
        let unverified = Vec::from_iter(lines.filter(|line| !verified_lines.contains_key(*line)));
        let records = parallel::map(&unverified, 32, |line| keyring.verify_line(line));
        verified_lines.extend(
            unverified
                .into_iter()
                .cloned()
                .zip(records.into_iter().map(|result| result.map(Rc::new))),
        );
    }

    /// Parses and verifies `line`. If it is invalid, queues a warning that names `location` and
    /// returns `None`.
    pub(crate) fn verify_line(&self, line: Vec<u8>, location: &str) -> Option<Rc<Record>> {
        let mut verified_lines = self.verified_lines.borrow_mut();
        let entry = match verified_lines.entry(line) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => {
                let record = self.keyring().verify_line(entry.key()).map(Rc::new);
                entry.insert_entry(record)
            }
        };
        if let Err(error) = entry.get()
            && !self.is_warning_suppressed(entry.key())
        {
            self.add_warning(format!("skipped a line in {location} that {error}"));
        }
        entry.get().clone().ok()
    }

    /// Creates a signed record. This is the only entry point for record text, and it rejects
    /// secrets.
    pub(crate) fn sign_record(&self, body: Body, supersedes: Vec<RecordId>) -> Result<Rc<Record>> {
        self.sign_statement(self.build_statement(body, supersedes)?)
    }

    /// Like `sign_record`, for a copy of the review decision at `origin`.
    pub(crate) fn sign_carried_record(
        &self,
        body: Body,
        supersedes: Vec<RecordId>,
        origin: Origin,
    ) -> Result<Rc<Record>> {
        self.sign_statement(Statement {
            carried_from: Some(origin),
            ..self.build_statement(body, supersedes)?
        })
    }

    /// Like `sign_record`, but signs with the user's SSH `key` if one is given.
    pub(crate) fn sign_record_with_key(
        &self,
        key: Option<&str>,
        body: Body,
        supersedes: Vec<RecordId>,
    ) -> Result<Rc<Record>> {
        let Some(key) = key else { return self.sign_record(body, supersedes) };
        let program = self.repo.config_string("gpg.ssh.program");
        let statement = self.build_statement(body, supersedes)?;
        let record = keygen::sign_statement(program.as_deref(), key, &statement)?;
        if self.keyring().signers.find_holder(&record.key) != Some(Holder::Person) {
            return Err(Error::refused("your SSH key is not listed as a person's on the trunk")
                .hint("run `git harmonia signers add --person KEY.pub` on a branch, and have that merged"));
        }
        Ok(Rc::new(record))
    }

    fn build_statement(&self, body: Body, supersedes: Vec<RecordId>) -> Result<Statement> {
        for (field_name, text) in body.list_free_text() {
            reject_secrets(text, field_name)?;
        }
        let (by, at) = (self.repo.get_user_identity().1, env::now_rfc3339());
        Ok(Statement {
            v: FORMAT_VERSION,
            body,
            supersedes,
            carried_from: None,
            author: by,
            timestamp: at,
        })
    }

    /// Signs `statement` with this machine's key. It does not scan for secrets, so outside this
    /// module `statement` must be derived from a stored record.
    pub(crate) fn sign_statement(&self, statement: Statement) -> Result<Rc<Record>> {
        let key = match self.key.get() {
            Some(key) => key,
            None => {
                let key = MachineKey::load_or_generate()?;
                self.keyring.borrow_mut().own_key = Some(key.public_key());
                self.key.get_or_init(|| key)
            }
        };
        let record = key.sign_statement(statement)?;
        // Verify the new record, so that a write that could not be read back is never acknowledged.
        let verified = self.keyring().verify_line(record.line.as_bytes());
        let verified = verified
            .map_err(|error| Error::refused(format!("the record {error}")).with_source(error))?;
        self.verified_lines
            .borrow_mut()
            .insert(verified.line.clone().into_bytes(), Ok(Rc::new(verified)));
        Ok(Rc::new(record))
    }
}

/// Fails if `text` contains a secret. The error names `description` and does not include the
/// secret.
pub(crate) fn reject_secrets(text: &str, description: &str) -> Result<()> {
    secrets::scan_text(text).map_or(Ok(()), |finding| {
        Err(Error::refused(format!(
            "line {} of the {description} looks like a secret ({})",
            finding.line, finding.class
        ))
        .hint("nothing was stored; put a placeholder in its place and try again"))
    })
}
