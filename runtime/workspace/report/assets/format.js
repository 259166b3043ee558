// Figures and names, as a reader would write them.

export const figure = (value) => value.toLocaleString("en-US");

export const counted = (count, one, many = `${one}s`) =>
  `${figure(count)} ${count === 1 ? one : many}`;

export const total = (items, value) => items.reduce((sum, item) => sum + (value(item) ?? 0), 0);

export function money(dollars) {
  if (dollars == null) return "unknown";
  if (dollars === 0) return "$0";
  return dollars < 0.001 ? "<$0.001" : `$${dollars.toFixed(dollars < 0.1 ? 3 : 2)}`;
}

export function duration(seconds) {
  if (seconds < 59.5) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const titled = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

const STATUS_TONES = { complete: "good", failed: "bad", running: "live", queued: "live" };

export const statusTone = (status) => STATUS_TONES[status] ?? "warn";
