export const minimumNode = { major: 24, minor: 15 };

/**
 * @param {string} text Holds a version, such as `v24.15.0`.
 * @returns {boolean}
 */
export function isSupported(text) {
  const [major = 0, minor = 0] = (/\d+\.\d+/.exec(text) || [""])[0].split(".").map(Number);

  return major > minimumNode.major || (major === minimumNode.major && minor >= minimumNode.minor);
}
