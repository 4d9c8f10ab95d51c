/** What a step gives that seldom has anything to wait for. Most calls then pay for no promise. */
export type Eventually<T> = T | Promise<T>;

/** Goes on with a value: at once if it is there, and else when it comes. */
export function andThen<T, R>(value: Eventually<T>, next: (value: T) => Eventually<R>): Eventually<R> {
  return value instanceof Promise ? value.then(next) : next(value);
}
