// Choose among the kinds of image that a study holds.

import { link, place } from "../core/place.js";
import { session } from "../core/session.js";
import { select } from "./widgets.js";

export function jobChoice(params, schemes = session.study.jobs) {
  const scheme = schemes.find((one) => one.job === params.job) ?? schemes[0];
  const options = schemes.map((one) => [one.job, one.title]);
  const control = schemes.length > 1 &&
    select("Images", options, scheme.job, (job) => (location.hash = link(place().name, { job })));
  return { scheme, control, noun: scheme.job === "smear" ? "smear" : "tubule" };
}
