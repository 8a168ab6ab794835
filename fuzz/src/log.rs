//! One partition in memory, as a publisher or a mirror holds it.

use sworn_engine::copy::{self, Checked, CopyError, Covers, Sender};
use sworn_engine::{
    Command, Held, Memory, Moment, RootKey, SealError, Sealed, Sealer, Signer, Storage,
    StorageError,
};
use sworn_types::codec::Writer;
use sworn_types::{Batch, Timestamp};
use sworn_verify::{Address, Body, Claim, Head, PublicKey, Seed, SignedHead, SpineNode, State};

/// A partition's storage and its newest head.
#[derive(Clone, Default)]
pub(crate) struct Log {
    pub(crate) storage: Memory,
    pub(crate) head: Option<Head>,
}

/// A publisher's keys.
pub(crate) struct Keys {
    pub(crate) public: PublicKey,
    pub(crate) signer: Signer,
}

impl Keys {
    pub(crate) fn new(secret: u8) -> Self {
        let root = RootKey::new(&[secret; 32]);
        Self { public: root.public(), signer: root.certify(&[!secret; 32], 1) }
    }
}

/// When everything happens.
pub(crate) fn now() -> Timestamp {
    Timestamp::parse("2026-03-01T10:00:00Z").unwrap()
}

impl Log {
    pub(crate) fn claim(&self) -> Option<Claim> {
        self.head.as_ref().map(|head| head.trusted_claim().unwrap())
    }

    pub(crate) fn state(&self) -> State {
        self.claim().unwrap().state
    }

    pub(crate) fn size(&self) -> u64 {
        self.claim().map_or(0, |claim| claim.checkpoint.size)
    }

    pub(crate) fn held(&self) -> Held<'_> {
        (self.head.as_ref().unwrap(), &self.storage)
    }

    /// Makes one write to the log called `name`. After an error, the log is of no more use.
    pub(crate) fn write(
        &mut self,
        name: &str,
        keys: &Keys,
        commands: impl IntoIterator<Item = Command>,
    ) -> Result<(), SealError> {
        let moment = Moment { now: now(), seed: Seed([3; 32]).derive(&self.size().to_be_bytes()) };
        let mut sealer = Sealer::new(name, self.claim());
        for command in commands {
            sealer.apply(&mut self.storage, command, moment)?;
        }
        self.head = sealer.seal(&mut self.storage, &keys.signer, moment)?.or(self.head.take());
        Ok(())
    }

    /// Signs any state as the next entry.
    pub(crate) fn sign(&mut self, state: &State, keys: &Keys) {
        let (size, entry) =
            (self.size(), sworn_verify::log::entry_hash(&Writer::collect(|w| state.encode(w))));
        for (index, hash) in sworn_engine::log::append(size, entry, &self.storage).unwrap() {
            self.storage.put_log_hash(index, hash).unwrap();
        }
        self.head = Some(keys.signer.head(state, size + 1, &self.storage, now()).unwrap());
    }

    /// All its rows.
    pub(crate) fn rows(&self) -> Batch {
        let sealed = Sealed { state: &self.state(), source: &self.storage };
        let blocks = self.nodes().into_iter().filter(|(address, _)| address.level == 0);
        let rows = blocks
            .map(|(address, _)| sealed.all_rows(address, sealed.state.schema.version()).unwrap());
        Batch::concat(sealed.state.schema.types(), &Vec::from_iter(rows))
    }

    /// The nodes of a sound spine, in preorder.
    pub(crate) fn nodes(&self) -> Vec<(Address, SpineNode)> {
        let (state, mut nodes) = (self.state(), Vec::new());
        let mut pending = Vec::from_iter(state.root.as_ref().map(|root| root.address));
        while let Some(address) = pending.pop() {
            let node = Sealed { state: &state, source: &self.storage }.node(address).unwrap();
            if let Body::Children(children) = &node.body {
                let halves = address.children().into_iter().zip(children).rev();
                pending.extend(halves.filter(|(_, child)| child.is_some()).map(|(half, _)| half));
            }
            nodes.push((address, node));
        }
        nodes
    }

    /// The frames after the head that bring a mirror's log of size `since` up to this one.
    pub(crate) fn frames(&self, since: u64) -> Result<Vec<Vec<u8>>, StorageError> {
        let mut sender = Sender::new(self.head.clone().unwrap(), since)?;
        std::iter::from_fn(|| sender.next(&self.storage).transpose()).skip(1).collect()
    }

    /// This mirror after it has taken a copy, and checked any covers that it put off.
    pub(crate) fn receive(
        &self,
        offered: &SignedHead,
        covers: Covers,
        frames: &[impl AsRef<[u8]>],
    ) -> Result<Self, CopyError> {
        let (mut storage, mut frames) = (self.storage.clone(), frames.iter());
        let mut next =
            || Ok(frames.next().ok_or(StorageError::Missing("frame"))?.as_ref().to_vec());
        if !copy::receive(offered, self.claim().as_ref(), covers, &mut storage, &mut next)? {
            return Ok(self.clone());
        }
        let (mut this, state) =
            (Self { storage, head: Some(offered.head.clone()) }, &offered.claim.state);
        for (address, _) in this.nodes() {
            for cover in Checked::at(Sealed { state, source: &this.storage }, address)? {
                cover.store(state, &mut this.storage)?;
            }
        }
        Ok(this)
    }

    /// This mirror after it has copied `upstream`.
    pub(crate) fn follow(&self, upstream: &Self, keys: &Keys) -> Result<Self, CopyError> {
        self.receive(&upstream.signed(keys)?, Covers::Now, &upstream.frames(self.size())?)
    }

    pub(crate) fn signed(&self, keys: &Keys) -> Result<SignedHead, CopyError> {
        Ok(SignedHead::new(self.head.clone().unwrap(), &keys.public)?)
    }
}
