//! Groups items by a key, in an order that does not depend on hashing.

use std::hash::Hash;

use foldhash::HashMap;

/// The items that share a key. There is at least one.
pub(super) struct Group<K, T> {
    pub key: K,
    pub members: Vec<T>,
}

/// Groups come in the order of their first members, and members keep their order.
pub(super) fn group_by<K: Copy + Eq + Hash, T>(
    items: impl IntoIterator<Item = T>,
    key_of: impl Fn(&T) -> K,
) -> Vec<Group<K, T>> {
    let mut groups: Vec<Group<K, T>> = Vec::new();
    let mut positions = HashMap::<K, usize>::default();
    for item in items {
        let key = key_of(&item);
        if let Some(&position) = positions.get(&key) {
            groups[position].members.push(item);
        } else {
            positions.insert(key, groups.len());
            let members = vec![item];
            groups.push(Group { key, members });
        }
    }
    groups
}
