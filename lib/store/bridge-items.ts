/** Starts the partition key of every item that is about the bridge's work. */
export const BRIDGE_ITEMS = '@bridge#';
