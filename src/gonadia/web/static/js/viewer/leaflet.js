// Leaflet is no module. The page loads it first, as a plain script.

export const L = globalThis.L;
