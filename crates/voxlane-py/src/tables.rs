//! Tables as the Python layer takes them.

use voxlane::Table;

use crate::arrays::HostArray;

/// Each column's name and values, in their order.
pub(crate) type Columns = Vec<(String, HostArray)>;

pub(crate) fn columns(table: Table) -> Columns {
    table.into_columns().into_iter().map(|(name, column)| (name, column.into())).collect()
}
