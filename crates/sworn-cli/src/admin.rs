//! The owner's commands: `key`, `check`, `repair`, `backup` and `reconcile`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgGroup, Args};
use sworn_files::printable;
use sworn_server::Reference;
use sworn_store::{
    Damage, Error, Step, Store, Stream, TreeRepair, WitnessStore, WriteLock, Writer, restore,
};
use sworn_types::schema::same_name;

use crate::failure::Failure;
use crate::report::{self, waiting};
use crate::target::{Authorities, Data};

#[derive(Args)]
pub(crate) struct Key {
    #[command(flatten)]
    data: Data,
    /// First replace the signing key; the public key and old proofs stay valid
    #[arg(long)]
    rotate: bool,
    /// The root key, if it has been moved out of the directory
    #[arg(long, value_name = "FILE", requires = "rotate")]
    root: Option<PathBuf>,
    /// First replace the key that encrypts the directory, with one in a new FILE or else in the directory
    #[arg(long, value_name = "FILE")]
    rotate_master: Option<Option<PathBuf>>,
    /// Print the key of each log of this stream or view, for a witness that is not Sworn's
    #[arg(long, value_name = "NAME")]
    log: Option<String>,
}

impl Key {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let key = match WitnessStore::cosigner(&self.data.dir)? {
            Some(_) if self.rotate || self.rotate_master.is_some() => {
                let why = "a witness's key cannot be rotated; start another witness";
                return Err(Failure::invalid(why));
            }
            Some(_) if self.log.is_some() => {
                let why = "a witness has no logs; ask the publisher's directory";
                return Err(Failure::invalid(why));
            }
            Some(witness) => witness.public().to_string(),
            None => self.of_directory(&Store::open(&self.data.dir)?)?,
        };
        report::line(key)
    }

    /// Rotates whichever keys are to be, and gives those to print.
    fn of_directory(&self, store: &Arc<Store>) -> Result<String, Failure> {
        if self.rotate {
            let writer = Writer::open(store, waiting)?;
            let mut write = writer.begin()?;
            write.take(Step::Rotate(store.certify_new_key(self.root.as_deref())?))?;
            write.commit()?;
            report::note(
                "the signing key is replaced, and every stream is signed with the new one",
            );
        }
        if let Some(path) = &self.rotate_master {
            let writer = Writer::open(store, waiting)?;
            let path = store.new_master_key(path.as_deref())?;
            writer.write(Step::RotateMaster(path.clone()))?;
            let path = store.dir().join(path).display().to_string();
            report::note(format!(
                "the master key is now {path}, and nothing can be read without it"
            ));
        }
        match &self.log {
            Some(name) => crate::serve::log_keys(store, name),
            None => Ok(store.key().to_string()),
        }
    }
}

pub(crate) fn check(Data { dir }: Data) -> Result<(), Failure> {
    let store = Store::open(&dir)?;
    let (damage, mut failures) = (survey(&store)?, 0);
    let mut streams = store.snapshot()?.streams()?;
    streams.retain(|stream| !stream.claim.state.is_dropped);
    streams.sort_by_key(|stream| stream.claim.state.name == sworn_policy::AUDIT);
    let damaged = Vec::from_iter(damage.iter().filter_map(|it| store.damaged_stream(it)));
    for name in streams.iter().map(|it| &it.claim.state.name).filter(|it| !damaged.contains(it)) {
        let checked = store.read(|snapshot| {
            let stream = snapshot.find(name)?.ok_or_else(|| Error::NoSuchStream(name.clone()))?;
            snapshot.check(&stream, &store).map(|()| stream)
        });
        failures += usize::from(checked.is_err());
        let line = match checked {
            Ok(Stream { claim, is_restored, .. }) => {
                let (rows, size) = (report::rows(claim.state.row_count()), claim.checkpoint.size);
                let remark = if is_restored { "; restored, and not yet reconciled" } else { "" };
                format!("sound, with {rows} at entry {size} of its log{remark}")
            }
            Err(error) => error.to_string(),
        };
        report::line(format_args!("{name}: {}", printable(&line)))?;
    }
    let advice = "run `sworn repair`, or restore a backup";
    match failures + damage.len() {
        0 => Ok(()),
        _ => Err(Failure::failed(format!("{} failed the check; {advice}", dir.display()))),
    }
}

/// Checks every checksum, and prints a line for each that fails.
fn survey(store: &Arc<Store>) -> Result<Vec<Damage>, Failure> {
    let all = store.survey(&mut || {})?;
    for damage in &all {
        let place = store.damaged_stream(damage).unwrap_or("the directory".into());
        report::line(printable(&format!("{place}: {damage}")))?;
    }
    Ok(all)
}

#[derive(Args)]
pub(crate) struct Repair {
    #[command(flatten)]
    data: Data,
    /// Take what is damaged from this backup, or from a mirror's directory
    #[arg(long, value_name = "DIR")]
    backup: Option<PathBuf>,
    /// Take damaged blocks of public streams from this mirror
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    #[command(flatten)]
    authorities: Authorities,
}

impl Repair {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let mirror = self.mirror.as_deref().map(|url| self.authorities.server(url)).transpose()?;
        let mirror = mirror.map(Reference::Mirror);
        let backup = self.backup.as_deref().map(Store::open).transpose()?;
        let store = Store::open(&self.data.dir)?;
        if backup.as_ref().is_some_and(|backup| backup.key() != store.key()) {
            return Err(Failure::invalid("that is the backup of another publisher"));
        }
        let lock = WriteLock::take(&store, waiting)?;
        let found = store.survey(&mut || {})?;
        if found.is_empty() {
            report::note("nothing is damaged");
            return Ok(());
        }
        sworn_store::repair_records(&lock, backup.as_ref())?;
        let mut damage = store.survey(&mut || {})?;
        damage.retain(Damage::is_to_trees);
        damage.dedup_by_key(|damage| store.damaged_stream(damage));
        for damage in &damage {
            let name = store.damaged_stream(damage).unwrap_or_default();
            let attempt = || -> Result<usize, Box<dyn std::error::Error>> {
                let mut repair = TreeRepair::begin(&lock, damage)?;
                backup.iter().try_for_each(|backup| repair.take_from(&backup.snapshot()?))?;
                if let Some(mirror) = mirror.as_ref().filter(|_| repair.is_wanting()) {
                    mirror.repair(&lock, &name, &mut repair)?;
                }
                Ok(repair.finish()?)
            };
            match attempt() {
                Ok(count) => {
                    report::note(format_args!("{name}: replaced {count} of its blocks and covers"))
                }
                Err(why) => report::note(format_args!("{name}: not repaired: {why}")),
            }
        }
        if !survey(&store)?.is_empty() {
            return Err(Failure::failed(
                "damage is left; name a --backup or a --mirror that has those parts as they are now, or restore a backup",
            ));
        }
        report::note("all the damage is repaired");
        Ok(())
    }
}

#[derive(Args)]
pub(crate) struct Backup {
    /// A new or empty directory for the copy, which holds the secret keys too
    #[arg(value_name = "DIR")]
    to: PathBuf,
    #[command(flatten)]
    data: Data,
}

impl Backup {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let holds_key = sworn_store::back_up(&Store::open(&self.data.dir)?, &self.to)?;
        report::note(format_args!("backed up to {}", self.to.display()));
        report::note(match holds_key {
            true => {
                "warning: the backup holds its master key, so whoever has it can read every row; `sworn key --rotate-master FILE` keeps the key out of later ones"
            }
            false => "the master key is kept elsewhere, and the backup cannot be read without it",
        });
        Ok(())
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("reference").required(true).args(["mirror", "witness", "new_origin"]))]
pub(crate) struct Reconcile {
    #[command(flatten)]
    data: Data,
    /// Take back from this mirror what was signed after the backup
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    /// Go on only if this witness saw nothing after the backup
    #[arg(long, value_name = "KEY@URL")]
    witness: Option<String>,
    /// Start a new history; mirrors drop what they have, with any rows that the backup lacks
    #[arg(long)]
    new_origin: bool,
    /// Only these streams [default: every one that is restored]
    #[arg(long = "stream", value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    streams: Vec<String>,
    /// The directory did not come from `sworn backup`, so first mark all its streams as restored
    #[arg(long)]
    copied: bool,
    /// Go on though no journal says what was erased or revoked since the backup; you must repeat that
    #[arg(long)]
    trust_backup: bool,
    /// Go on though a stream's partitions are from different instants, and may hold part of a write
    #[arg(long)]
    keep_torn_writes: bool,
    /// A journal of the erasures and revocations since the backup, if neither the old directory nor the backup is where it was
    #[arg(long, value_name = "FILE")]
    erasures: Vec<PathBuf>,
    /// The root key, if it has been moved out of the directory and the signing key is outdated
    #[arg(long, value_name = "FILE")]
    root: Option<PathBuf>,
    #[command(flatten)]
    authorities: Authorities,
}

impl Reconcile {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let reference = match (&self.mirror, &self.witness) {
            (Some(url), _) => Reference::Mirror(self.authorities.server(url)?),
            (_, Some(witness)) => Reference::Witness(self.authorities.witness(witness)?.into()),
            _ => Reference::NewOrigin,
        };
        let store = if self.copied { Store::open_copy } else { Store::open }(&self.data.dir)?;
        let lock = WriteLock::take(&store, waiting)?;
        if self.copied {
            restore::mark_restored(&lock)?;
        }
        if !store.is_publisher() {
            return Err(Error::IsMirror(self.data.dir).into());
        }
        restore::suspend(&lock)?;
        let restored = || {
            let all = store.snapshot()?.all_streams()?.into_iter();
            Ok::<_, Error>(Vec::from_iter(all.filter(|stream| stream.is_restored)))
        };
        let (missed, mut chosen) = (store.snapshot()?.missed(&self.erasures)?, restored()?);
        // Views and the audit trail follow once the rest is done.
        let is_unfinished = !chosen.is_empty() && self.streams.is_empty();
        chosen.retain(|stream| !stream.is_derived());
        chosen.retain(|stream| {
            self.streams.is_empty()
                || self.streams.iter().any(|name| same_name(name, stream.claim.state.stream()))
        });
        if chosen.len() < self.streams.len().max(1) && !is_unfinished {
            return Err(Failure::invalid(
                "no such stream is marked as restored; for a directory that was copied by hand, add --copied",
            ));
        }
        if !missed.is_complete && !self.trust_backup {
            return Err(Failure::invalid(
                "rows may have been erased since the backup, and users, tokens and grants revoked, and no journal that can be found has all of that; \
                name the newest erasures.log with --erasures, or pass --trust-backup and repeat those changes before you serve",
            ));
        } else if missed.retires(store.serial()?) {
            restore::rotate_restored(&lock, &store.certify_new_key(self.root.as_deref())?)?;
            report::note("the signing key is replaced, as it was after the backup");
        }
        let mut failed = 0;
        for stream in &chosen {
            let outcome = sworn_server::reconcile(&lock, stream, &reference, self.root.as_deref());
            failed += usize::from(outcome.is_err());
            let outcome = outcome.unwrap_or_else(|why| format!("not reconciled: {why}"));
            report::note(format_args!("{}: {outcome}", stream.claim.state.name));
        }
        if let (Reference::Mirror(mirror), []) = (&reference, self.streams.as_slice()) {
            let notices =
                sworn_server::take_back_later_streams(&lock, mirror, self.root.as_deref());
            let lost = |why| Failure::failed(format!("cannot list the mirror's streams: {why}"));
            match notices {
                Err(_) if failed > 0 => {}
                notices => notices.map_err(lost)?.iter().for_each(report::note),
            }
        }
        let left = restored()?.into_iter().filter(|stream| !stream.is_derived());
        let left = Vec::from_iter(left.map(|stream| stream.claim.state.name)).join(", ");
        let remaining = format!(
            "still to reconcile, with another mirror or witness, or with --new-origin: {left}"
        );
        if failed > 0 {
            return Err(Failure::failed(remaining));
        }
        if left.is_empty() {
            let torn = restore::torn(&store.snapshot()?)?.join(", ");
            if !torn.is_empty() && !self.keep_torn_writes {
                return Err(Failure::failed(format!(
                    "the partitions of {torn} are from different instants, so a write may be in some and missing from others; \
                    copy the backup again, and take them all from mirrors that are in step or give them all --new-origin; \
                    or keep these rows with --keep-torn-writes, and check the last writes"
                )));
            }
            restore::resume(&lock, &missed)?.notices.iter().for_each(report::note);
            if !missed.is_complete {
                report::note(
                    "warning: rows, users and grants are as the backup had them; SHOW POLICY lists who may read what",
                );
            }
        }
        report::note(if left.is_empty() { "the publisher can sign again" } else { &remaining });
        Ok(())
    }
}
