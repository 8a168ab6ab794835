//! Internal to Sworn: the bytes of a record, from the list of its fields.
//!
//! A type names its fields once, with [`fields!`] or [`variants!`], and so its writer and its reader
//! cannot drift apart. The bytes are those of [`sworn_types::codec`]. A list is limited only by
//! the bytes that are left, so what a stranger can send is read by hand, with limits of its own.

#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::{Batch, Field, Timestamp};

/// A value that has bytes.
pub trait Codec: Sized {
    /// Writes it.
    fn encode(&self, w: &mut Writer);
    /// Reads one.
    fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed>;
}

/// Implements [`Codec`] by how a value is written and how it is read. Any generic parameters come first, in brackets.
#[macro_export]
macro_rules! codec {
    ([$($generics:tt)*] $type:ty, |$this:pat_param, $w:ident| $write:expr, |$r:ident| $read:expr) => {
        impl<$($generics)*> $crate::Codec for $type {
            fn encode(&self, $w: &mut $crate::Writer) {
                let $this = self;
                $write
            }

            fn decode($r: &mut $crate::Reader<'_>) -> Result<Self, $crate::Malformed> {
                $read
            }
        }
    };
    ($type:ty, $($rest:tt)*) => { $crate::codec!([] $type, $($rest)*); };
}

/// A struct is these fields in this order, after the version of any [kind](sworn_types::format)
/// that is named with `as`. A field that is `via` a module or a type is left to the functions
/// `encode` and `decode` there. Fields that are not written come from `..` a value.
#[macro_export]
macro_rules! fields {
    ($type:ident $(as $kind:path)? { $($field:ident $(via $via:ident)?),+ $(; ..$rest:expr)? }) => {
        $crate::codec!($type, |this, w| {
            $(w.version($kind);)?
            $($crate::field!(encode $($via)?)(&this.$field, w);)+
        }, |r| {
            $(r.version($kind)?;)?
            Ok(Self { $($field: $crate::field!(decode $($via)?)(r)?,)+ $(..$rest)? })
        });
    };
}

/// An enum is the byte of its variant, and then that one's fields in this order.
#[macro_export]
macro_rules! variants {
    ($type:ident, $what:literal, {
        $($tag:literal => $variant:ident $(($($item:ident $(via $via:ident)?),+))?),+ $(,)?
    }) => {
        $crate::codec!($type, |this, w| match this {
            $(Self::$variant $(($($item),+))? => {
                w.byte($tag);
                $($($crate::field!(encode $($via)?)($item, w);)+)?
            })+
        }, |r| match r.byte()? {
            $($tag => {
                $($(let $item = $crate::field!(decode $($via)?)(r)?;)+)?
                Ok(Self::$variant $(($($item),+))?)
            })+
            _ => Err($crate::Malformed::Invalid($what)),
        });
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! field {
    ($function:ident) => {
        $crate::Codec::$function
    };
    (encode $via:ident) => {
        $via::encode
    };
    (decode $via:ident) => {
        |r| $via::decode(r).map(Into::into)
    };
}

codec!(bool, |&it, w| w.flag(it), |r| r.flag());
codec!(u8, |&it, w| w.byte(it), |r| r.byte());
codec!(u32, |&it, w| w.uint(it), |r| r.uint());
codec!(u64, |&it, w| w.uint(it), |r| r.uint());
codec!(usize, |&it, w| w.size(it), |r| r.uint());
codec!(i64, |&it, w| w.int(it), |r| r.int());
codec!(i128, |&it, w| w.int(it), |r| r.int());
codec!(String, |it, w| w.text(it), |r| r.text().map(str::to_owned));

codec!(Timestamp, |&it, w| Timestamp::encode(it, w), |r| Timestamp::decode(r));
codec!(Field, |it, w| Field::encode(it, w), |r| Field::decode(r));
codec!(Batch, |it, w| Batch::encode(it, w), |r| Batch::decode(r));
fields!(Span { start, end });
type Span = Range<u64>;

codec!([T: Codec] Option<T>, |it, w| w.option(it.as_ref(), T::encode), |r| r.option(T::decode));
codec!([T: Codec] Vec<T>, |it, w| w.list(it, T::encode), |r| r.list(r.rest().len(), T::decode));
codec!([A: Codec, B: Codec] (A, B), |(a, b), w| {
    a.encode(w);
    b.encode(w);
}, |r| Ok((A::decode(r)?, B::decode(r)?)));
codec!([A: Codec, B: Codec, C: Codec] (A, B, C), |(a, b, c), w| {
    a.encode(w);
    b.encode(w);
    c.encode(w);
}, |r| Ok((A::decode(r)?, B::decode(r)?, C::decode(r)?)));
codec!([T: Codec, const N: usize] [T; N], |all, w| all.iter().for_each(|it| it.encode(w)), |r| {
    let all = (0..N).map(|_| T::decode(r)).collect::<Result<Vec<_>, _>>()?;
    all.try_into().or(Err(Malformed::Truncated))
});
codec!([T: Codec + Ord] BTreeSet<T>, |set, w| {
    w.list(&Vec::from_iter(set), |it, w| T::encode(it, w))
}, |r| Vec::decode(r).map(Self::from_iter));
codec!([K: Codec + Ord, V: Codec] BTreeMap<K, V>, |map, w| {
    w.list(&Vec::from_iter(map), |(key, value), w| {
        K::encode(key, w);
        V::encode(value, w);
    })
}, |r| Vec::<(K, V)>::decode(r).map(Self::from_iter));

#[cfg(test)]
mod tests {
    use sworn_types::format::Record;

    use super::*;

    #[derive(Debug, PartialEq)]
    enum Shape {
        Point,
        Line(String, Option<Range<u64>>),
    }

    #[derive(Debug, PartialEq)]
    struct Drawing {
        scale: i64,
        shapes: BTreeMap<u32, [Shape; 2]>,
    }

    variants!(Shape, "shape", { 0 => Point, 7 => Line(name, span) });
    fields!(Drawing as Record::TREE { shapes, scale });

    #[test]
    fn a_record_is_its_version_and_its_fields_in_the_order_that_they_are_named() {
        let shapes = [(300, [Shape::Line("a".into(), Some(2..5)), Shape::Point])].into();
        let drawing = Drawing { scale: -2, shapes };
        let mut bytes = Writer::collect(|w| drawing.encode(w));
        assert_eq!(bytes, [Record::TREE.version(), 1, 0xac, 2, 7, 1, b'a', 1, 2, 5, 0, 3]);
        assert_eq!(Reader::whole(&bytes, Drawing::decode), Ok(drawing));
        assert!((0..bytes.len()).all(|end| Reader::whole(&bytes[..end], Drawing::decode).is_err()));
        bytes[4] = 1;
        assert_eq!(Reader::whole(&bytes, Drawing::decode), Err(Malformed::Invalid("shape")));
    }
}
