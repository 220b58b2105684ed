export const notifications = {
  waiting: "Waiting for you",
  finished: "Finished",
  failed: "Failed",
  interrupted: "Interrupted",
  paused: "Paused until you continue",
  setting: "Notify me when a turn ends or waits for approval",
  denied: "This browser blocks Belay’s notifications. Allow them in its site settings.",
  unavailable: "This browser shows no notifications here. They need HTTPS, or Belay on this device.",
};

declare module "../translate.ts" {
  interface Subjects {
    notifications: typeof notifications;
  }
}
