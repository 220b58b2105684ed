import Library from "jszip";

const JSZip = Library;

export { JSZip as default, JSZip as "module.exports" };
