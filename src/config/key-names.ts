/** The form in which keys and mode names are compared: no letter case, dashes, underscores or spaces. */
export const normalizeKey = (key: string) => key.replace(/[-_\s]/g, '').toLowerCase();
